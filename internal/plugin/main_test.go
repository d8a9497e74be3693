package plugin_test

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/test/fleet"
)

// engineVariable has the path of the engine.
const engineVariable = "PLUGIN_TEST_ENGINE"

// TestMain builds the engine before any test leaves the project's folder.
func TestMain(m *testing.M) {
	path, err := fleet.Build(context.Background(), engine.ProgramName)
	if err == nil {
		err = os.Setenv(engineVariable, path)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}
