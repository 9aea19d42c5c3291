package analyze

import (
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
)

// judgeCallees judges the users' functions that the statements reach without naming them, as a named one is judged.
func (a *analyzer) judgeCallees(db Inspector) error {
	if db.Callees == nil || a.entity.Table != nil {
		return nil
	}
	for _, l := range a.levels {
		var views []model.TableName
		for _, s := range l.sources() {
			if s.Table != nil && s.Inner != nil {
				views = lists.AppendNew(views, s.Table.Name)
			}
		}
		callees, err := db.Callees(l.with+l.sql, views)
		if err != nil {
			return err
		}
		for _, callee := range callees {
			a.session.Called = lists.AppendNew(a.session.Called, callee.Function)
			if !callee.ReadsNoTable {
				const message = "%s stands for function %s, which may read tables whose changes are not followed"
				l.flag(nowhere, model.UserFunctionDependency.Issue(message, callee.Through, callee.Function))
			} else if callee.AcceptsNull {
				const message = "%s stands for function %s, which is not STRICT, so a row with NULL could not be traced to its roots"
				l.flag(nowhere, model.UserFunctionDependency.Issue(message, callee.Through, callee.Function).
					WithHint("Declare the function STRICT with ALTER FUNCTION, or write its expression in the statement."))
			}
		}
	}
	return nil
}
