package sqlserver

import (
	"strings"
	"testing"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source"
)

// The stand-in has one language, so this can only look at what is sent.
func TestAReadSetsTheLanguageThatItNames(t *testing.T) {
	f := onStandIn(t, byTracking, "CREATE TABLE one (id int NOT NULL PRIMARY KEY)", "INSERT INTO one VALUES (1)")
	options := source.OptionsOf(model.Options{})
	var err error
	options.Settings, err = f.Source.(source.Surveyor).SessionSettings(t.Context())
	f.Must(err)
	keys, err := f.Source.Keys(t.Context(), options, f.Level("SELECT id FROM one", "id"), "", 10)
	f.Must(err)
	f.Equal("keys", len(keys), 1)
	sent := strings.Join(f.sent("SET LANGUAGE N'us_english'; SET DATEFIRST 7; "), "\n")
	f.Equal("the read has set its language", strings.Contains(sent, "FROM one"), true)
}
