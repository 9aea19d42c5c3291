// Package tsql holds what the SQL Server source and the SQL Server target both
// need: the driver's settings, the server's error numbers, and the text of the
// types that the driver cannot read.
package tsql

import (
	"slices"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// Config reads a connection string, and names the application unless that does.
// It gives no reason for a refusal, since the driver's can quote the password.
func Config(url, application string) (msdsn.Config, bool) {
	config, err := msdsn.Parse(url)
	// The driver takes any other text for a list of settings, none of which it
	// knows, and would connect to the local machine.
	if err != nil || config.Parameters[msdsn.Server] == "" {
		return msdsn.Config{}, false
	}
	if config.Parameters[msdsn.AppName] == "" {
		config.AppName = application
	}
	// Values must not depend on the url's time zone or order of a GUID's bytes.
	config.Encoding = msdsn.EncodeParameters{Timezone: time.UTC}
	// The driver's log would hold statements and values.
	config.LogFlags = 0
	return config, true
}

// The numbers of the errors by which the server turns a login away.
var (
	LoginRefused = []int32{18452, 18456, 18470, 18486, 18487, 18488}
	NoDatabase   = []int32{4060, 4063}
	Forbidden    = []int32{229, 230, 262, 297, 300, 916}
)

// Messages lists all that the server said of a failure. The first gives the cause, and the rest what it led to.
func Messages(e mssql.Error) []mssql.Error { return append(slices.Clip(e.All), e) }
