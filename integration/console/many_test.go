package console_test

import (
	"fmt"
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func TestAPipelineOfManyEntitiesIsDrawnAPageAtATime(t *testing.T) {
	browser := startChromium(t)
	d := rig.Deploy(t, rig.Options{AckWait: rig.Calm})
	p := pipeline(t, d, "many", 1)
	for n := range 103 {
		e := customers("many")
		e.Name, e.Prefix = fmt.Sprintf("e%03d", n), fmt.Sprint("E", n)
		p.Entities = append(p.Entities, e)
	}
	p.Save()
	b := openTab(browser, t, d.URL())
	b.open("/#token=" + rig.Token)
	b.control("Pipelines", "enabled")

	b.open("/pipelines/many")
	b.see("1 to 100 of 103", "e099")
	b.control("e100", "absent")
	b.control("Previous", "disabled")
	b.click("Next")
	b.see("101 to 103 of 103", "e102")
	b.control("e099", "absent")
	b.control("Next", "disabled")
	b.look("many-entities")
	b.click("Options of the group Default")
	b.control("Start 103 paused", "focused")

	b.open("/pipelines/many?page=9")
	b.see("101 to 103 of 103")
	b.fill("Find an entity", "e00")
	b.see("e009")
	b.control("Next", "absent")
}
