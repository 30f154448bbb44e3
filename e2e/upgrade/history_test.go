package upgrade

import "testing"

const customersHeader = "customer_id,city,name"

func TestUndoOfOldFactRuns(t *testing.T) {
	w := restoreWarehouse(t)
	w.runCommand("factload undo 11")
	w.expectRows(salesTotalQuery, "313 3130.00") // the six rows that run 11 replaced are back
	w.expectSkipped("factload load sales")
	w.runCommand("factload undo 9")
	w.runCommand("factload undo 8")
	w.expectRows(salesTotalQuery, "300 3000.00")
	w.expectRows("select fact from starload.parked", "orders")

	w.runCommand("factload undo 18")
	w.expectRows(ordersQuery, "1 placed", "2 placed", "3 placed", "4 placed")
	w.runCommand("factload undo 22")
	w.expectRows("select count(*) from fact_fees", "0")
	w.expectSkipped("factload load sales orders fees")
	w.expectValid()
}

func TestUndoOfOldDimensionRunRekeysFacts(t *testing.T) {
	w := restoreWarehouse(t)
	const categoriesQuery = "select category, count(*) from fact_sales join dim_product using (product_sk) where sku = 'P1' group by 1"
	w.expectRows(categoriesQuery, "Kitchen 300", "Dining 5")
	w.runCommand("dimload undo 5")
	w.expectSkipped("dimload load product")
	w.runCommand("factload reprocess")
	w.expectRows(categoriesQuery, "Kitchen 305")
	w.expectRows("select sku from dim_product where is_current", "P1", "P2", "P3", "P9")
	w.expectValid()
}

func TestLateSnapshotRekeysOldFacts(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/customers/customers_2025-01-03.csv", customersHeader, "C1,Rome,Ada", "C2,York,Ben", "C3,Bath,Cy", "C4,Hull,Di")
	w.runCommand("factload load sales refunds orders stock fees --with-dimensions")
	w.expectRows("select city, count(*) from fact_sales join dim_customer d using (customer_sk) where d.customer_id = 'C1' group by 1",
		"Leeds 100", "Rome 3", "Ulm 2")
	w.expectRows("select city, count(*) from fact_refunds join dim_customer d using (customer_sk) where d.customer_id = 'C1' group by 1",
		"Leeds 67", "Rome 2")
	w.expectRows("select distinct name from dim_customer where customer_id = 'C2'", "Benno")
	w.runCommand("factload reprocess payments")
	w.expectValid()
}

func TestNewMembersResolveOldParkedRowsAndPlaceholders(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/customers/customers_2025-01-09.csv", customersHeader,
		"C1,Ulm,Ada", "C2,York,Benno", "C3,Pau,Cy", "C5,Graz,Ed", "C8,Oslo,Flo", "C9,Riga,Gus")
	w.writeLines("in/products/products_3.csv", "sku,category,changed_at,lsn,op", "P9,Books,2025-01-02,30,I")
	w.runCommand("factload load sales refunds orders --with-dimensions")
	w.expectRows("select count(*) from starload.parked", "0")
	w.expectRows("select sale_id, sold_at at time zone 'UTC' from fact_sales join dim_customer using (customer_sk) where city = 'Riga'",
		"3007 2025-01-03 12:00:00")
	w.expectRows("select order_id from fact_orders join dim_customer using (customer_sk) where city = 'Riga'", "5")
	w.expectRows("select refund_id from fact_refunds join dim_customer using (customer_sk) where city = 'Oslo'", "2006")
	w.expectRows("select sale_id from fact_sales join dim_product using (product_sk) where category = 'Books'", "3008")
	w.expectValid()

	// The row that was parked still belongs to its old delivery.
	w.editFile("in/sales/sales_2025-01-03.csv", ",10.00,", ",20.00,")
	w.runCommand("factload load sales --replace")
	w.expectRows(salesTotalQuery, "313 3215.00")
}

func TestOldSequenceNumbersStillOrderChanges(t *testing.T) {
	w := restoreWarehouse(t)
	w.writeLines("in/products/products_3.csv", "sku,category,changed_at,lsn,op", "P1,Cellar,2025-01-04,19,U")
	w.writeLines("in/tiers/tiers_3.csv", "tier_id,label,lsn", "T1,Silver,10", "T2,Bronze,11")
	w.runCommand("dimload load")
	w.expectRows("select category from dim_product where sku = 'P1' and is_current", "Dining")
	w.expectRows("select tier_id, label from dim_tier where is_current", "T1 Gold", "T2 Bronze")
}
