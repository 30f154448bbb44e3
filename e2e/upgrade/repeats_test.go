package upgrade

import (
	"slices"
	"strings"
	"testing"
)

const (
	salesHeader   = "sale_id,customer_id,sold_at,amount,sku"
	refundsHeader = "refund_id,customer_id,refunded_at,amount"
	ordersHeader  = "order_id,customer_id,ordered_at,status"

	// In the fixture these return "312 3125.00", "206 515.00", "6 26", "6 9.00" and "6 120.00".
	salesTotalQuery    = "select count(*), sum(amount) from fact_sales"
	refundsTotalQuery  = "select count(*), sum(amount) from fact_refunds"
	stockTotalQuery    = "select count(*), sum(quantity) from fact_stock"
	feesTotalQuery     = "select count(*), sum(amount) from fact_fees"
	paymentsTotalQuery = "select count(*), sum(amount) from fact_payments"

	ordersQuery = "select order_id, status from fact_orders"
)

func TestRenamedFilesAreSkipped(t *testing.T) {
	w := restoreWarehouse(t)
	w.renameFile("in/sales/sales_2025-01-02.csv", "in/sales/sales_2025-01-02_final.csv")
	w.writeFile("in/sales/sales_2025-01-09.csv", w.readFile("in/sales/sales_2025-01-03.csv"))
	w.renameFile("in/refunds/refunds_a.csv", "in/refunds/refunds_z.csv")
	w.writeFile("in/refunds/refunds_b_copy.csv", w.readFile("in/refunds/refunds_b.csv"))
	w.expectSkipped("factload load sales refunds")
}

// Each delivery corrects or contains an old one: it is refused, --replace loads it, and undo restores the old rows.
func TestOldDeliveriesAreReplaced(t *testing.T) {
	for _, test := range []struct {
		name, arguments, query, expected string
		prepare                          func(*warehouse)
	}{
		{"dated file corrected", "sales", salesTotalQuery, "312 3425.00", func(w *warehouse) {
			w.editFile("in/sales/sales_2025-01-02.csv", ",10.00,", ",11.00,")
		}},
		{"replacement corrected", "sales", salesTotalQuery, "312 3130.00", func(w *warehouse) {
			w.editFile("in/sales/sales_2025-01-04.csv", ",11.00,", ",12.00,")
		}},
		{"reject corrected", "sales", salesTotalQuery + " union all select count(*), 0 from starload.parked where fact = 'sales'",
			"313 3135.00;1 0",
			func(w *warehouse) { w.editFile("in/sales/sales_2025-01-03.csv", "ten", "10.00") }},
		{"dated file corrected under a new name", "sales", salesTotalQuery, "312 3425.00", func(w *warehouse) {
			w.editFile("in/sales/sales_2025-01-02.csv", ",10.00,", ",11.00,")
			w.renameFile("in/sales/sales_2025-01-02.csv", "in/sales/sales_2025-01-02_v2.csv")
		}},
		{"large undated file corrected", "refunds", refundsTotalQuery, "206 615.00", func(w *warehouse) {
			w.editFile("in/refunds/refunds_a.csv", ",2.50", ",3.00")
		}},
		{"small undated file corrected", "refunds", refundsTotalQuery, "206 518.00", func(w *warehouse) {
			w.editFile("in/refunds/refunds_b.csv", ",2.50", ",3.00")
		}},
		{"undated file grown", "refunds", refundsTotalQuery, "207 520.00", func(w *warehouse) {
			w.writeFile("in/refunds/refunds_a.csv", w.readFile("in/refunds/refunds_a.csv")+"1201,C1,2025-01-02 12:00,5.00\n")
		}},
		{"two files merged", "refunds", refundsTotalQuery, "206 515.00", func(w *warehouse) {
			w.writeLines("in/refunds/refunds_week.csv",
				slices.Concat(w.readLines("in/refunds/refunds_a.csv"), w.readLines("in/refunds/refunds_b.csv")[1:])...)
		}},
		{"one of two equal base names corrected", "stock", stockTotalQuery, "6 30", func(w *warehouse) {
			w.editFile("in/stock/day=2025-01-03/part-0.csv", "P1,5", "P1,9")
		}},
		{"table corrected", "fees", feesTotalQuery, "6 12.00", func(w *warehouse) { w.execSQL("update staging.fees set amount = 2.00") }},
		{"table grown", "fees", feesTotalQuery, "7 10.00", func(w *warehouse) {
			w.execSQL("insert into staging.fees values (7, 'C1', '2025-01-03 00:00Z', 1.00)")
		}},
		{"query corrected", "payments --as-of 2025-01-02", paymentsTotalQuery, "6 123.00", func(w *warehouse) {
			w.execSQL("update staging.payments set amount = 21.00")
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := restoreWarehouse(t)
			original := w.dumpRelations()
			test.prepare(w)
			commandLine := "factload load " + test.arguments
			if message := w.expectRefused(commandLine); !strings.Contains(message, "\n  pass --replace") {
				t.Errorf("the refusal does not offer --replace:\n%s", message)
			}
			w.runCommand(commandLine + " --replace")
			w.expectRows(test.query, strings.Split(test.expected, ";")...)
			w.expectSkipped(commandLine)
			w.undoLatest("factload", strings.Fields(test.arguments)[0])
			w.expectRelations(original)
			w.expectSkipped(commandLine)
		})
	}
}

func TestPartialOverlapsAreRefused(t *testing.T) {
	for name, sharedRowCount := range map[string]int{"2 of 200 rows": 2, "60 of 200 rows": 60, "190 of 200 rows": 190} {
		t.Run(name, func(t *testing.T) {
			w := restoreWarehouse(t)
			lines := w.readLines("in/refunds/refunds_a.csv")[:1+sharedRowCount]
			for _, id := range []string{"9001", "9002", "9003"} {
				lines = append(lines, id+",C1,2025-01-07 12:00,1.00")
			}
			w.writeLines("in/refunds/refunds_d.csv", lines...)
			if message := w.expectRefused("factload load refunds"); strings.Contains(message, "\n  pass --replace") {
				t.Errorf("the refusal offers --replace, which would remove other rows:\n%s", message)
			}
			w.expectRefused("factload load refunds --replace")
		})
	}
}

func TestOverlapWithParkedRowIsRefused(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/sales/sales_2025-01-09.csv", salesHeader,
		"3007,C9,2025-01-03 12:00,10.00,P2", "3008,C1,2025-01-03 12:01,10.00,P9",
		"9001,C1,2025-01-09 12:00,1.00,P2", "9002,C1,2025-01-09 12:01,1.00,P2", "9003,C1,2025-01-09 12:02,1.00,P2")
	w.expectRefused("factload load sales")
}

func TestNewDeliveriesLoad(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/sales/sales_2025-01-02_till2.csv", salesHeader, "2901,C1,2025-01-02 00:01,1.00,P1", "2902,C2,2025-01-02 00:02,1.00,P1")
	w.writeLines("in/refunds/refunds_d.csv", refundsHeader, "9001,C1,2025-01-02 00:30,1.00", "9002,C2,2025-01-02 00:31,1.00")
	w.writeFile("in/stock/day=2025-01-04/part-0.csv", w.readFile("in/stock/day=2025-01-03/part-0.csv"))
	w.execSQL(`update staging.fees set fee_id = fee_id + 10, charged_at = charged_at + interval '1 day';
		insert into staging.payments values (7, 'C1', '2025-01-04', 5.00)`)
	w.runCommand("factload load sales refunds stock fees")
	w.runCommand("factload load payments --as-of 2025-01-04")
	w.expectRows(salesTotalQuery, "314 3127.00")
	w.expectRows(refundsTotalQuery, "208 517.00")
	w.expectRows(stockTotalQuery, "9 39")
	w.expectRows(feesTotalQuery, "12 18.00")
	w.expectRows(paymentsTotalQuery, "7 125.00")
	w.expectValid()
}

func TestCorrectedUndoneFileLoads(t *testing.T) {
	w := restoreWarehouse(t)
	w.editFile("in/sales/sales_2025-01-05.csv", ",10.00,", ",1.00,")
	w.runCommand("factload load sales")
	w.expectRows(salesTotalQuery, "316 3129.00")
}

func TestOlderKeyedFileDoesNotOverwrite(t *testing.T) {
	w := restoreWarehouse(t)
	// Order 1 was last delivered on 01-04, and order 9 never.
	w.writeLines("in/orders/orders_2025-01-03.csv", ordersHeader, "1,C2,2025-01-02 00:01,packed", "9,C1,2025-01-03 00:09,placed")
	w.loadOlderKeyedFile()
	w.expectRows(ordersQuery, "1 shipped", "2 shipped", "3 placed", "4 placed", "6 placed", "7 placed", "9 placed")
}

// loadOlderKeyedFile allows both documented outcomes: the file loads, or it is refused with --force as the advice.
func (w *warehouse) loadOlderKeyedFile() {
	w.t.Helper()
	before := w.dumpRelations()
	if document, _ := w.runAllowingExit("factload load orders", 0, exitRefused); !document.OK {
		if !strings.Contains(document.Error, "--force") {
			w.t.Fatalf("the refusal does not mention --force:\n%s", document.Error)
		}
		w.expectRelations(before)
		w.runCommand("factload load orders --force")
	}
}

func TestNewerKeyedFileOverwrites(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/orders/orders_2025-01-07.csv", ordersHeader, "1,C2,2025-01-02 00:01,returned", "5,C2,2025-01-02 12:00,shipped")
	w.runCommand("factload load orders")
	w.expectRows(ordersQuery, "1 returned", "2 shipped", "3 placed", "4 placed", "5 shipped", "6 placed", "7 placed")
	w.expectRows("select count(*) from starload.parked where fact = 'orders'", "0")
}

func TestCorrectedKeyedFileRemovesMissingRow(t *testing.T) {
	w := restoreWarehouse(t)
	w.editFile("in/orders/orders_2025-01-04.csv", "7,C2,2025-01-04 00:07,placed\n", "")
	w.runCommand("factload load orders --replace")
	w.expectRows(ordersQuery, "1 shipped", "2 shipped", "3 placed", "4 placed", "6 placed")
}
