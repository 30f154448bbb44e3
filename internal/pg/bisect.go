package pg

import (
	"context"
)

// Bisect calls write for the rows [from, to) under a savepoint. After a [DataError] it retries each half, in order,
// and calls reject for each single row that fails.
func (tx *Tx) Bisect(ctx context.Context, from, to int, write func(from, to int) error,
	reject func(row int, dataErr DataError) error,
) error {
	return bisect(from, to, func(from, to int) error {
		return tx.Savepoint(ctx, func() error { return write(from, to) })
	}, reject)
}

// bisect implements [Tx.Bisect]. write must roll back its own changes when it fails.
func bisect(from, to int, write func(from, to int) error, reject func(row int, dataErr DataError) error) error {
	if from >= to {
		return nil
	}
	return bisectAfter(write(from, to), from, to, write, reject)
}

// bisectAfter continues [bisect] after the write of the rows [from, to) has returned writeErr.
func bisectAfter(writeErr error, from, to int, write func(from, to int) error, reject func(row int, dataErr DataError) error) error {
	dataErr, isDataError := AsDataError(writeErr)
	switch {
	case !isDataError:
		return writeErr
	case to-from == 1:
		return reject(from, dataErr)
	}
	middle := from + (to-from)/2
	if err := bisect(from, middle, write, reject); err != nil {
		return err
	}
	return bisect(middle, to, write, reject)
}
