package api

import (
	"slices"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/query"
)

// A ColumnDetail is a column of a table or of a level's result.
type ColumnDetail struct {
	Name       string       `json:"name"`
	DataType   string       `json:"dataType"`
	Family     model.Family `json:"family,omitempty"`
	IsPK       bool         `json:"isPK"`
	IsNullable bool         `json:"isNullable"`

	Plain        bool              `json:"plain,omitempty" doc:"It is its one source column, unchanged."`
	Added        bool              `json:"added,omitempty" doc:"The statement does not select it. It was added as the root key."`
	Sources      []query.ColumnRef `json:"sources,omitempty"`
	PersonalData bool              `json:"personalData,omitempty"`
	Masked       bool              `json:"masked,omitempty" doc:"A data access policy masks it for the caller."`
	Omit         Omission          `json:"omit,omitempty" doc:"Why a draft leaves it out: secret, or large binary."`
}

// DetailsOf presents columns, and marks those of the key.
func DetailsOf(columns []model.Column, key []string) []ColumnDetail {
	details := make([]ColumnDetail, len(columns))
	for i, c := range columns {
		details[i] = ColumnDetail{
			Name: c.Name, DataType: c.Type.Name, Family: c.Type.Family, IsPK: slices.Contains(key, c.Name), IsNullable: c.Nullable,
		}
	}
	return details
}

// TableFacts are what the catalog says of a table, besides its name and its columns.
type TableFacts struct {
	View        bool               `json:"view"`
	Rows        int64              `json:"rows" doc:"The catalog's estimate, or 0."`
	Capture     query.CaptureState `json:"capture"`
	ForeignKeys []ForeignKey       `json:"foreignKeys"`
}

// A TableDescription is a table with its columns.
type TableDescription struct {
	Name    model.TableName `json:"name"`
	Columns []ColumnDetail  `json:"columns"`
	TableFacts
}

// A LevelDescription is what one level's statement gives.
type LevelDescription struct {
	Name         string         `json:"name"`
	Columns      []ColumnDetail `json:"columns" doc:"Empty if the statement did not reach the database."`
	Key          []string       `json:"key" doc:"The declared key, or else the proposed one."`
	ProposedKey  []string       `json:"proposedKey,omitempty"`
	SuggestedSQL string         `json:"suggestedSql,omitempty" doc:"The statement rewritten, if that cures one of its issues."`
}

// Findings say how a model can run, and what it reads.
type Findings struct {
	Verdict         model.Verdict       `json:"verdict"`
	Issues          []model.Issue       `json:"issues"`
	Tables          []query.TableReport `json:"tables"`
	Constructs      []query.Construct   `json:"constructs"`
	ReadConsistency query.Isolation     `json:"readConsistency,omitempty"`
	EnableCapture   []string            `json:"enableCapture" doc:"The statements that capture the tracked tables."`
	Lineage         []query.Occurrence  `json:"lineage"`
	Clock           []query.ClockUse    `json:"clock,omitempty" doc:"The comparisons with the time that are followed."`
}

// An EntityDescription is all that is known of a Query entity's statements.
type EntityDescription struct {
	Levels []LevelDescription `json:"levels" doc:"Each parent comes before its children."`
	Findings
}
