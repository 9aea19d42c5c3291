package read

import (
	"cmp"
	"database/sql"
	"io"
	"strings"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlread"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/datatype"
)

// typeProbe returns a SELECT of no rows to run before a statement, and the columns that it selects. The probe reveals the types
// that the statement hides by casting them to nvarchar. It is empty if the statement casts no such column.
func typeProbe(s *sqlread.Statement) (probe string, probed []model.Column) {
	var selected []string
	for i, stored := range s.Stored {
		if datatype.InCodePage(s.Columns[i].Type) {
			selected = append(selected, stored)
			probed = append(probed, s.Columns[i])
		}
	}
	if probed == nil {
		return "", nil
	}
	return s.With + "SELECT TOP (0) " + strings.Join(selected, ", ") + " FROM " + s.From + ";\n", probed
}

// checkTypes compares the result types with the plan: first those of the typeProbe, if there was one, and then
// those of the statement itself. It leaves rows at the start of the statement's result.
func checkTypes(rows *sql.Rows, probed, columns []model.Column) error {
	if probed != nil {
		if err := checkResult(rows, probed, datatype.SentAs); err != nil {
			return err
		}
		if rows.Next() || !rows.NextResultSet() {
			return cmp.Or(rows.Err(), io.ErrUnexpectedEOF)
		}
	}
	return checkResult(rows, columns, datatype.SelectedAs)
}

// checkResult compares the last columns of a result with the planned ones.
func checkResult(rows *sql.Rows, planned []model.Column, fits func(planned, sent model.Type) bool) error {
	sent, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	if len(sent) < len(planned) {
		return cmp.Or(rows.Err(), io.ErrUnexpectedEOF)
	}
	for i, column := range sent[len(sent)-len(planned):] {
		if !fits(planned[i].Type, datatype.OfResultColumn(column)) {
			return sqlread.ShapeChanged(planned[i])
		}
	}
	return nil
}
