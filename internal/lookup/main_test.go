package lookup_test

import (
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
