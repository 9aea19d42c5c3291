package rest_test

import (
	"testing"

	"github.com/rootstream/rootstream/services/control/api"
)

func TestAPolicyHoldsForAStar(t *testing.T) {
	t.Parallel()
	s := shopWithSecrets(t)
	s.apply("", s.yaml(customersEntity))
	manager := boundManager(s.testAPI)
	manager.refusedEverywhere(levelOf("SELECT * FROM salaries", "id"))
	manager.refusedEverywhere(levelOf("SELECT d.id FROM (SELECT * FROM customers) d WHERE d.email > 'b'", "id"))
	masked := unmarked(levelOf("SELECT * FROM customers", "id"))
	s.contains("the preview", manager.try("", "POST "+sourcePath+"/data-model/preview", object{"entity": masked}),
		`"email":"****"`, `"shout":"****"`, "no ada@", "no ADA@")
	manager.try(denied, "PUT "+shopPath+"/config/entities", object{"entities": []object{masked}})

	// No column of orders is masked yet, but one may be added.
	call[object](s.testAPI, "POST /policies", object{
		"name": "all", "roles": []string{"SUPER_ADMIN"}, "maskedColumns": []object{{"table": "*", "column": "email"}},
	})
	for setting, valid := range map[string]bool{"stop": true, "evolve": false} {
		entity := "  - {name: o, root: {key: [id], query: SELECT * FROM orders}, schemaChanges: " + setting + ", target: {bucket: o}}\n"
		plan := call[api.Plan](s.testAPI, "POST /pipeline-files/plan", s.file(s.yaml(entity)))
		equal(s.testAPI, "the plan with "+setting, [2]bool{plan.Valid, has(plan.Issues, denied)}, [2]bool{valid, !valid})
	}
}
