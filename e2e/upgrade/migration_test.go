package upgrade

import (
	"reflect"
	"strings"
	"testing"

	"github.com/starload/starload/run"
)

const (
	// deliveryRunsQuery lists the columns of starload.runs that format version 1 has, for the runs that loaded a delivery.
	deliveryRunsQuery = `select run, kind, name, "table", source, as_of, status, started_at, seconds,
		rows_read, loaded, unchanged, parked, rejected
		from starload.runs where kind <> 'reprocess'`
	fixtureRunCount = 23
)

func TestReadCommandsAgreeBeforeAndAfterMigration(t *testing.T) {
	// Each command is the first to read the old schema, in a warehouse of its own.
	for _, commandLine := range []string{
		"dimload runs --limit 100", "factload runs 8", "dimload runs 2", "dimload history customer C1", "dimload history product P3",
		"factload explain customer C1 --at 2025-01-03", "dimload verify", "factload verify",
	} {
		t.Run(commandLine, func(t *testing.T) {
			w := restoreWarehouse(t)
			before := w.runCommand(commandLine)
			if len(before.Runs) == 0 && len(before.Audits) == 0 && before.Timeline == nil && before.Explanation == nil {
				t.Fatalf("empty document: %+v", before)
			}
			w.expectSkipped("dimload load")
			if after := w.runCommand(commandLine); !reflect.DeepEqual(before, after) {
				t.Errorf("before the migration: %+v\nafter it: %+v", before, after)
			}
		})
	}
}

func TestMigrationKeepsRuns(t *testing.T) {
	w := restoreWarehouse(t)
	w.expectRows("select max(version) from starload.migrations", "1")
	runs := w.queryRows(deliveryRunsQuery)
	if len(runs) != fixtureRunCount {
		t.Fatalf("the fixture has %d runs, expected %d", len(runs), fixtureRunCount)
	}
	w.expectSkipped("factload load sales")
	w.expectRows("select max(version) > 1 from starload.migrations", "t")
	w.expectRows(deliveryRunsQuery, runs...)
}

func TestDryRunDoesNotMigrate(t *testing.T) {
	w := restoreWarehouse(t)
	w.expectSkipped("factload load sales refunds orders stock fees --with-dimensions --dry-run")
	w.expectRows("select max(version) from starload.migrations", "1")
}

func TestNothingLoadsAgain(t *testing.T) {
	moveInputs := func(w *warehouse) {
		w.renameFile("in", "archive")
		w.editFile("starload.toml", `"in/`, `"archive/`)
	}
	compressFacts := func(w *warehouse) {
		for _, pattern := range []string{"in/sales/*", "in/refunds/*", "in/orders/*", "in/stock/*/*"} {
			w.compressFiles(pattern)
		}
	}
	for name, prepare := range map[string]func(*warehouse){
		"restored":   func(*warehouse) {},
		"same OIDs":  func(w *warehouse) { w.execSQL("update starload.targets set table_oid = table_name::regclass") },
		"moved":      moveInputs,
		"compressed": compressFacts,
		"migrated, then moved": func(w *warehouse) {
			w.expectSkipped("factload load sales refunds orders stock --with-dimensions")
			moveInputs(w)
		},
		"migrated, then compressed": func(w *warehouse) {
			w.expectSkipped("factload load sales refunds orders stock --with-dimensions")
			compressFacts(w)
		},
		"key removed": func(w *warehouse) { w.editFile("starload.toml", `key = ["order_id"]`, "") },
	} {
		t.Run(name, func(t *testing.T) {
			w := restoreWarehouse(t)
			runs := w.queryRows(deliveryRunsQuery)
			prepare(w)
			// The second round reads what the first recorded. --force passes only guards.
			for _, flags := range []string{"", " --force"} {
				w.expectSkipped("dimload load" + flags)
				w.expectSkipped("factload load sales refunds orders stock fees" + flags)
				w.expectSkipped("factload load payments --as-of 2025-01-02" + flags)
			}
			w.expectRows(deliveryRunsQuery, runs...)
			w.expectValid()
		})
	}
}

func TestUndoneDeliveriesLoadWithReload(t *testing.T) {
	w := restoreWarehouse(t)
	for _, commandLine := range []string{"dimload load customer", "factload load sales", "factload load refunds", "factload load orders"} {
		if stderr := w.expectSkipped(commandLine); !strings.Contains(stderr, "--reload") {
			t.Errorf("%s does not mention --reload:\n%s", commandLine, stderr)
		}
		loadedCount := 0
		for _, result := range w.runCommand(commandLine + " --reload").Results {
			if result.Kind != run.Reprocess && result.Status == run.Loaded {
				loadedCount++
			}
		}
		if loadedCount != 1 {
			t.Errorf("%s --reload loaded %d deliveries, expected 1", commandLine, loadedCount)
		}
	}
	w.expectRows("select city from dim_customer where customer_id = 'C2' and is_current", "Typo")
	w.expectRows(salesTotalQuery, "316 3165.00")
	w.expectRows(refundsTotalQuery, "210 525.00")
	w.expectRows(ordersQuery, "1 shipped", "2 shipped", "3 cancelled", "4 placed", "6 placed", "7 placed", "8 placed")
	w.expectValid()
}
