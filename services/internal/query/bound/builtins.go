package bound

import (
	"strings"
)

func WordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// propagatesNull holds the common functions that give NULL when any argument is NULL, in every dialect that has them.
var propagatesNull = WordSet(`abs btrim ceil ceiling char_length date date_part date_trunc dateadd datediff datepart datetime
	datetrunc day eomonth floor initcap json_extract json_value julianday left len length lower lpad ltrim md5 month reverse
	right round rpad rtrim split_part strftime substr substring time to_char trim trunc unixepoch upper year`)
