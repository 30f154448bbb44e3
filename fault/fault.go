// Package fault classifies Starload's errors, so that a caller can handle each kind differently. An error of neither
// kind is a database or I/O failure.
package fault

import "errors"

var (
	// ErrUsage matches wrong usage or configuration, including a table that
	// disagrees with the configuration. The commands exit with 2.
	ErrUsage = errors.New("wrong usage or configuration")
	// ErrRefused matches refused data: bad rows, a guard, or stored rows that
	// contradict their layout. The commands exit with 3.
	ErrRefused = errors.New("data refused")
)

// Usage marks err as matching [ErrUsage], keeping its message.
func Usage(err error) error { return classifiedError{err, ErrUsage} }

// Refused marks err as matching [ErrRefused], keeping its message.
func Refused(err error) error { return classifiedError{err, ErrRefused} }

// classifiedError has the message of its cause, and matches both the cause and kind.
type classifiedError struct {
	cause, kind error
}

func (e classifiedError) Error() string { return e.cause.Error() }

func (e classifiedError) Unwrap() []error { return []error{e.cause, e.kind} }
