#!/bin/bash
# Writes v1/in and v1/warehouse.sql. See README.md.
# Usage: generate_v1.sh BINARY_DIRECTORY CONNECTION_STRING
set -euo pipefail
PATH="$(cd "$1" && pwd):$PATH"
export STARLOAD_DATABASE=$2 PGTZ=UTC
cd "$(dirname "$0")/v1"
rm -rf in

write_file() { mkdir -p "$(dirname "in/$1")" && printf '%s\n' "${@:2}" > "in/$1"; }
run_sql() { psql -qAtX -v ON_ERROR_STOP=1 -d "$STARLOAD_DATABASE" -c "$1"; }
undo_latest() { "$1" undo "$(run_sql "select max(run) from starload.runs where name = '$2'")"; }
# print_rows FIRST_ID LAST_ID DAY AMOUNT [SUFFIX] prints id, customer, time and amount; the id decides the customer and the time.
print_rows() {
	for ((id = $1; id <= $2; id++)); do
		printf '%d,C%d,2025-01-%s %02d:%02d,%s%s\n' $id $((id % 3 + 1)) "$3" $((id % 1000 / 60)) $((id % 1000 % 60)) "$4" "${5:-}"
	done
}

header=customer_id,city,name
write_file customers/customers_2025-01-01.csv $header C1,Leeds,Ada C2,York,Ben C3,Bath,Cy C4,Hull,Di
write_file customers/customers_2025-01-04.csv $header C1,Ulm,Ada C2,York,Benno C3,Bath,Cy ,Nowhere,Nobody C4,Hull,Di
write_file customers/customers_2025-01-06.csv $header C1,Ulm,Ada C2,York,Benno C3,Pau,Cy C5,Graz,Ed
header=sku,category,changed_at,lsn,op
write_file products/products_1.csv $header P1,Kitchen,2025-01-01,1,I P2,Garden,2025-01-01,2,I P3,Toys,2025-01-01,3,I
write_file products/products_2.csv $header P1,Dining,2025-01-04,21,U P1,Pantry,2025-01-04,20,U P3,Toys,2025-01-05,22,D
write_file tiers/tiers_2.csv tier_id,label,lsn T1,Gold,20
dimload load --jobs 1

header=sale_id,customer_id,sold_at,amount,sku
write_file sales/sales_2025-01-02.csv $header "$(print_rows 2001 2300 02 10.00 ,P1)"
write_file sales/sales_2025-01-03.csv $header "$(print_rows 3001 3006 03 10.00 ,P2)" \
	'3007,C9,2025-01-03 12:00,10.00,P2' '3008,C1,2025-01-03 12:01,10.00,P9' '3009,C1,2025-01-03 12:02,ten,P2'
write_file sales/sales_2025-01-04.csv $header "$(print_rows 4001 4006 04 10.00 ,P1)"
factload load sales --jobs 1
write_file sales/sales_2025-01-04.csv $header "$(print_rows 4001 4005 04 11.00 ,P1)"
factload load sales --replace
write_file sales/sales_2025-01-05.csv $header "$(print_rows 5001 5004 05 10.00 ,P1)"
factload load sales
undo_latest factload sales

header=refund_id,customer_id,refunded_at,amount
write_file refunds/refunds_a.csv $header "$(print_rows 1001 1200 02 2.50)"
write_file refunds/refunds_b.csv $header "$(print_rows 2001 2005 03 2.50)" '2006,C8,2025-01-03 12:00,2.50'
write_file refunds/refunds_c.csv $header "$(print_rows 3001 3004 04 2.50)"
factload load refunds --jobs 1
undo_latest factload refunds

header=order_id,customer_id,ordered_at,status
write_file orders/orders_2025-01-02.csv $header "$(print_rows 1 4 02 placed)" '5,C9,2025-01-02 12:00,placed'
write_file orders/orders_2025-01-04.csv $header "$(print_rows 1 2 02 shipped)" "$(print_rows 6 7 04 placed)"
write_file orders/orders_2025-01-05.csv $header "$(print_rows 3 3 02 cancelled)" "$(print_rows 8 8 05 placed)"
factload load orders --jobs 1
undo_latest factload orders

# Version 1 needs --append for equal base names.
write_file stock/day=2025-01-02/part-0.csv sku,quantity P1,5 P2,7 P3,1
write_file stock/day=2025-01-03/part-0.csv sku,quantity P1,5 P2,7 P3,1
factload load stock --jobs 1 --append

run_sql "create schema staging;
	create table staging.fees as select n as fee_id, 'C' || n % 3 + 1 as customer_id,
		timestamptz '2025-01-02' + n * interval '1 hour' as charged_at, 1.50 as amount from generate_series(1, 6) n;
	create table staging.payments as select n as payment_id, 'C' || n % 3 + 1 as customer_id,
		date '2025-01-02' + (n - 1) / 3 as paid_on, 20.00 as amount from generate_series(1, 6) n"
factload load fees
factload load payments --as-of 2025-01-02
factload load payments --as-of 2025-01-03

write_file customers/customers_2025-01-08.csv customer_id,city,name C1,Ulm,Ada C2,Typo,Benno C3,Pau,Cy C5,Graz,Ed
dimload load customer
undo_latest dimload customer
factload reprocess
dimload verify
factload verify

# Without comments, session settings and psql meta-commands, any client can run the dump as one script.
pg_dump -d "$STARLOAD_DATABASE" --no-owner --no-privileges --rows-per-insert=1000 |
	grep -vE '^(--|\\|SET |SELECT pg_catalog.set_config|$)' > warehouse.sql
rm -rf cache
