package sqlserver

import (
	"github.com/rootstream/rootstream/services/internal/connector"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/changelog"
	"github.com/rootstream/rootstream/services/internal/tsql"
)

var urlSetting = connector.DriverURL("sqlserver://user:password@host:1433?database=shop")

// CDCConnector describes the source that reads Change Data Capture. Like TrackingConnector, it retains nothing for an entity.
var CDCConnector = connector.Source{
	SourceKind: &model.SourceKind{
		Type:                changelog.TypeCDC,
		Appearance:          model.Appearance{Title: "SQL Server CDC", Mark: "MS", Hue: "violet"},
		Dialect:             string(query.TSQL),
		URL:                 urlSetting,
		Address:             tsql.Address,
		HasCaptureInstances: true,
	},
	Open: Open,
}

// TrackingConnector describes the source that reads Change Tracking.
var TrackingConnector = connector.Source{
	SourceKind: &model.SourceKind{
		Type:             changelog.TypeTracking,
		Appearance:       model.Appearance{Title: "SQL Server Change Tracking", Mark: "MS", Hue: "violet"},
		Dialect:          string(query.TSQL),
		URL:              urlSetting,
		Address:          tsql.Address,
		OmitsOldSpelling: true,
	},
	Open: Open,
}
