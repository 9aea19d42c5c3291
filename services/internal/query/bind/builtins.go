package bind

import (
	"github.com/rootstream/rootstream/services/internal/query"
	"github.com/rootstream/rootstream/services/internal/query/bound"
)

var windowFunctions = bound.WordSet(`row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value`)

// builtIns lists the functions that are judged without a catalog. The scalar and aggregate ones read no table and change
// nothing. Some depend on settings of the session, which are the same on every connection. The volatile ones are listed
// only so that they are refused even without a database. A function in no list is judged by the catalog.
var builtIns = map[query.Dialect]struct{ scalar, aggregate, volatile map[string]bool }{
	query.TSQL: {
		scalar: bound.WordSet(`abs acos ascii asin atan atn2 binary_checksum bit_count ceiling char charindex checksum choose
			coalesce compress concat concat_ws cos cot datalength date_bucket dateadd datediff datediff_big datefromparts
			datepart datetime2fromparts datetimefromparts datetimeoffsetfromparts datetrunc day decompress degrees
			difference eomonth exp floor get_bit greatest grouping grouping_id hashbytes isdate isjson isnull isnumeric
			json_array json_object json_modify json_path_exists json_query json_value least left left_shift len log log10 lower
			ltrim month nchar nullif openjson patindex pi power quotename radians replace replicate reverse right
			right_shift round rtrim set_bit sign sin smalldatetimefromparts soundex space sqrt square str string_escape
			string_split stuff substring switchoffset tan timefromparts todatetimeoffset translate unicode upper year
			generate_series`),
		aggregate: bound.WordSet(`avg checksum_agg count count_big max min percentile_cont percentile_disc stdev stdevp
			string_agg sum var varp`),
		volatile: bound.WordSet(`app_name col_length col_name connectionproperty context_info crypt_gen_random current_request_id
			current_timezone current_transaction_id database_principal_id databasepropertyex datename db_id db_name
			format formatmessage get_transmission_status getdate getutcdate has_perms_by_name host_id host_name
			ident_current is_member is_rolemember is_srvrolemember min_active_rowversion newid newsequentialid object_id
			object_name original_login parsename rand rowcount_big schema_id schema_name scope_identity serverproperty
			session_context sessionproperty suser_id suser_name suser_sid suser_sname sysdatetime sysdatetimeoffset
			sysutcdatetime textptr user_id user_name xact_state`),
	},
	query.Postgres: {
		scalar: bound.WordSet(`abs age array_length array_to_json array_to_string ascii btrim cardinality ceil ceiling char_length
			chr coalesce concat concat_ws convert_from convert_to date date_part date_trunc decode encode exp floor
			format greatest grouping initcap json_build_array json_build_object jsonb_build_array jsonb_build_object
			least left length ln log lower lpad ltrim make_date md5 mod nullif octet_length pg_size_bytes
			pg_size_pretty power regexp_replace repeat replace reverse right round row_to_json rpad rtrim sign split_part sqrt strpos substr timezone
			to_char to_date to_json to_jsonb to_number to_timestamp translate trunc upper`),
		aggregate: bound.WordSet(`array_agg avg bit_and bit_or bool_and bool_or count every json_agg json_object_agg jsonb_agg
			jsonb_object_agg max min mode percentile_cont percentile_disc stddev string_agg sum variance`),
		volatile: bound.WordSet(`clock_timestamp current_database current_query current_schemas current_setting currval
			cursor_to_xml database_to_xml gen_random_uuid inet_client_addr inet_client_port inet_server_addr
			inet_server_port lastval lo_creat lo_create lo_export lo_get lo_import lo_put lo_unlink nextval now
			query_to_xml random random_normal schema_to_xml set_config setseed setval statement_timestamp table_to_xml
			timeofday transaction_timestamp txid_current uuid_generate_v1 uuid_generate_v4 uuidv4 uuidv7 version`),
	},
	query.SQLite: {
		scalar: bound.WordSet(`abs acos acosh asin asinh atan atan2 atanh ceil ceiling char coalesce concat concat_ws cos cosh
			date datetime degrees exp floor format glob hex if ifnull iif instr json json_array json_array_length
			json_each json_error_position json_extract json_insert json_object json_patch json_pretty json_quote
			json_remove json_replace json_set json_tree json_type json_valid julianday length like likelihood likely ln
			log log10 log2 lower ltrim mod nullif octet_length pi pow power printf quote radians replace round rtrim
			sign sin sinh soundex sqrt strftime substr substring tan tanh time timediff trim trunc typeof unhex unicode
			unixepoch unlikely upper zeroblob`),
		aggregate: bound.WordSet(`avg count group_concat json_group_array json_group_object max min string_agg sum total`),
		volatile: bound.WordSet(`changes last_insert_rowid load_extension random randomblob sqlite_offset sqlite_source_id
			sqlite_version total_changes`),
	},
}
