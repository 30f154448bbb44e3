package dimension

import (
	"testing"

	"github.com/starload/starload/config"
)

func TestHousekeepingConstantsIndexTheConfiguredColumns(t *testing.T) {
	expected := map[HousekeepingColumn]string{
		ValidFrom: "valid_from", ValidTo: "valid_to", Current: "current", Deleted: "deleted", Inferred: "inferred",
		InsertRun: "insert_run", UpdateRun: "update_run", VersionNumber: "version", Previous: "previous", Next: "next", Latest: "latest",
		LogicallyDeleted: "logically_deleted", Active: "active", IsInsert: "is_insert", IsUpdate: "is_update",
		WrittenAt: "written_at", LookupHash: "lookup_hash",
	}
	columns := config.Layout{}.HousekeepingColumns()
	if len(columns) != int(housekeepingCount) {
		t.Fatalf("config lists %d columns, expected %d", len(columns), housekeepingCount)
	}
	for index, column := range columns {
		if setting := expected[HousekeepingColumn(index)]; column.Setting != setting {
			t.Errorf("column %d is %s, expected %s", index, column.Setting, setting)
		}
	}
}
