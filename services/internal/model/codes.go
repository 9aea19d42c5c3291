package model

import "slices"

// A Code names a kind of issue. Codes are added, and never renamed.
type Code string

// A Group classifies codes by the effect of their issues, such as refusing a save or only warning.
type Group string

// The groups.
const (
	GroupStructure   Group = "Structure"
	GroupFeasibility Group = "Feasibility"
	GroupWarning     Group = "Warning"
	GroupTarget      Group = "Between model and target"
	GroupData        Group = "Data error"
	GroupSystem      Group = "System"
	GroupRequest     Group = "Request"
)

// About describes a code: its group and its usual hint.
type About struct {
	Code  Code
	Group Group
	Hint  string
}

var declared []About

func declare(code Code, group Group, hint string) Code {
	declared = append(declared, About{code, group, hint})
	return code
}

// Codes lists every code.
func Codes() []About { return slices.Clone(declared) }

// About gives the code's group and usual hint.
func (c Code) About() About {
	if i := slices.IndexFunc(declared, func(a About) bool { return a.Code == c }); i >= 0 {
		return declared[i]
	}
	return About{Code: c, Group: GroupSystem}
}

// Structure errors refuse a model in every mode.
var (
	ParseError = declare("PARSE_ERROR", GroupStructure,
		"Correct the statement at the place shown.")
	NotASelect = declare("NOT_A_SELECT", GroupStructure,
		"Write one SELECT that only reads.")
	MultipleStatements = declare("MULTIPLE_STATEMENTS", GroupStructure,
		"Keep one SELECT, and make each other one a child level.")
	StarProjection = declare("STAR_PROJECTION", GroupStructure,
		"List the columns, or turn off options.strictRules.")
	DuplicateLabel = declare("DUPLICATE_LABEL", GroupStructure,
		"Give one of the columns another label with AS.")
	AmbiguousColumn = declare("AMBIGUOUS_COLUMN", GroupStructure,
		"Put the alias of its table before the column.")
	UnknownAlias = declare("UNKNOWN_ALIAS", GroupStructure,
		"Use an alias that the FROM clause declares.")
	ExpressionWithoutLabel = declare("EXPRESSION_WITHOUT_LABEL", GroupStructure,
		"Name the expression with AS. The label becomes the field.")
	OrderByNotAllowed = declare("ORDER_BY_NOT_ALLOWED", GroupStructure,
		"Remove ORDER BY and set orderBy on the level, or turn off options.strictRules.")
	CTENotSupported = declare("CTE_NOT_SUPPORTED", GroupStructure,
		"Write the common table expression as joins or as a child level, or turn off options.strictRules.")
	ApplyNotSupported = declare("APPLY_NOT_SUPPORTED", GroupStructure,
		"Write it as a join or as a child level, or turn off options.strictRules.")
	DirtyReadHint = declare("DIRTY_READ_HINT", GroupStructure,
		"Remove the hint. The option readConsistency sets the isolation.")
	RemoteSourceNotAllowed = declare("REMOTE_SOURCE_NOT_ALLOWED", GroupStructure,
		"Read only tables of the source's own server.")
	NonDeterministicQuery = declare("NON_DETERMINISTIC_QUERY", GroupStructure,
		"Make the result depend on the data alone: keep a flag or date in a table, or filter where the documents are read.")
	RowLevelSecurity = declare("ROW_LEVEL_SECURITY", GroupStructure,
		"Exempt the login from the policy, or set options.acceptLoginView to copy only the rows that it sees.")
	MaskedColumn = declare("MASKED_COLUMN", GroupStructure,
		"Grant the login UNMASK, leave the column out, or set options.acceptLoginView to copy the masked values.")
	KeyNotPlainColumn = declare("KEY_NOT_PLAIN_COLUMN", GroupStructure,
		"Use unchanged columns of one table as the key.")
	KeyNotProjected = declare("KEY_NOT_PROJECTED", GroupStructure,
		"Add the column to the SELECT list, or correct its label.")
	ParentLinkMissing = declare("PARENT_LINK_MISSING", GroupStructure,
		"Select the column that refers to the parent in the child, and pair it with the parent's in parentLink.")
	DuplicateLevelName = declare("DUPLICATE_LEVEL_NAME", GroupStructure,
		"Give each level a name of its own.")
	DepthExceeded = declare("DEPTH_EXCEEDED", GroupStructure,
		"Raise options.maxDepth, to at most 8, or hang the level nearer the root.")
	LimitExceeded = declare("LIMIT_EXCEEDED", GroupStructure,
		"Stay within the limit that the message names.")
	InvalidDefinition = declare("INVALID_DEFINITION", GroupStructure,
		"Correct the setting that the message names.")
	SQLError = declare("SQL_ERROR", GroupStructure,
		"Correct the statement, or grant the login what it lacks.")
)

// Feasibility issues make the verdict SNAPSHOT_ONLY.
var (
	NoLineagePath = declare("NO_LINEAGE_PATH", GroupFeasibility,
		"Join the table towards the root, list it in refreshAllOn, mark it untracked, or run snapshot-only.")
	NonEquiJoinSnapshotOnly = declare("NON_EQUI_JOIN_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, join by a plain column equality, mark the table untracked, or run snapshot-only.")
	SourceWithoutBeforeImages = declare("SOURCE_WITHOUT_BEFORE_IMAGES", GroupFeasibility,
		"Make the log carry the old value of the column, mark the table untracked, or run snapshot-only.")
	CaptureNotEnabled = declare("CAPTURE_NOT_ENABLED", GroupFeasibility,
		"Set enableCapture on the source, or have the statements of `rootstream plan --sql` run.")
	CaptureColumnsMissing = declare("CAPTURE_COLUMNS_MISSING", GroupFeasibility,
		"Add a capture instance that has every column that the model reads.")
	NotCapturable = declare("NOT_CAPTURABLE", GroupFeasibility,
		"Mark the table untracked, or run snapshot-only.")
	ViewNotCapturable = declare("VIEW_NOT_CAPTURABLE", GroupFeasibility,
		"Read the view's tables directly, mark it untracked, or run snapshot-only.")
	CrossDatabaseTable = declare("CROSS_DATABASE_TABLE", GroupFeasibility,
		"Mark the table untracked, or run snapshot-only.")
	UserFunctionDependency = declare("USER_FUNCTION_DEPENDENCY", GroupFeasibility,
		"Write the function's expression in the statement, or run snapshot-only.")
	ReadReplicaLag = declare("READ_REPLICA_LAG", GroupFeasibility,
		"Connect to the primary, or run snapshot-only.")
	RestoreNotVisible = declare("RESTORE_NOT_VISIBLE", GroupFeasibility,
		"Have the grants of `rootstream plan --sql` run, and take back any DENY of VIEW ANY DATABASE.")
	TableWithoutPrimaryKey = declare("TABLE_WITHOUT_PRIMARY_KEY", GroupFeasibility,
		"Add a primary key, mark the table untracked, or run snapshot-only.")
	RowLimitSnapshotOnly = declare("ROW_LIMIT_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, remove the row limit, or run snapshot-only.")
	SetOperationSnapshotOnly = declare("SET_OPERATION_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, make an entity of each branch, or run snapshot-only.")
	FullOuterJoinSnapshotOnly = declare("FULL_OUTER_JOIN_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, use a LEFT JOIN from the root's table, or run snapshot-only.")
	DerivedTableSnapshotOnly = declare("DERIVED_TABLE_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, join the tables directly, use a child level, or run snapshot-only.")
	ScalarSubquerySnapshotOnly = declare("SCALAR_SUBQUERY_SNAPSHOT_ONLY", GroupFeasibility,
		"Turn off options.strictRules, use a join with GROUP BY or a child level, or run snapshot-only.")
)

// Warnings do not block a save or stop an entity.
var (
	UntrackedTableDrift = declare("UNTRACKED_TABLE_DRIFT", GroupWarning,
		"Set options.reconcileEveryMinutes to repair the drift on a schedule.")
	UnlikelyLink = declare("UNLIKELY_LINK", GroupWarning,
		"Pair the columns that a foreign key joins, unless the link is meant as it is.")
	LineageColumnNotIndexed = declare("LINEAGE_COLUMN_NOT_INDEXED", GroupWarning,
		"Index the column, or every change scans its table.")
	SnapshotIsolationUnavailable = declare("SNAPSHOT_ISOLATION_UNAVAILABLE", GroupWarning,
		"Allow snapshot isolation on the database, so that a document is read from one state.")
	DescribeUnavailable = declare("DESCRIBE_UNAVAILABLE", GroupWarning,
		"Check the source's connection. The catalog is checked again when the entity starts.")
	TargetKeepsRemovedDocuments = declare("TARGET_KEEPS_REMOVED_DOCUMENTS", GroupWarning,
		"Give the ids a prefix, or set ownsCollection, so that the sweep after a snapshot removes them.")
	RootKeyNullable = declare("ROOT_KEY_NULLABLE", GroupWarning,
		"Make the column NOT NULL. A root whose key holds NULL gets no document.")
	RootKeySpelling = declare("ROOT_KEY_SPELLING", GroupWarning,
		"Take the root key from a table in which it is unique, or keep to one spelling.")
	OrderNotTotal = declare("ORDER_NOT_TOTAL", GroupWarning,
		"End the ORDER BY with a key of the rows, unless the data never ties.")
	PartitionSwitchNotCaptured = declare("PARTITION_SWITCH_NOT_CAPTURED", GroupWarning,
		"If the application never switches partitions, capture the table with @allow_partition_switch = 0.")
	CaptureRestrictsSource = declare("CAPTURE_RESTRICTS_SOURCE", GroupWarning,
		"Check that the application and its migrations can live with this before capture is turned on.")
	LOBWriteLimit = declare("LOB_WRITE_LIMIT", GroupWarning,
		"Raise the server option 'max text repl size', or the application's larger writes fail.")
	KeyMappingAmbiguous = declare("KEY_MAPPING_AMBIGUOUS", GroupWarning,
		"Choose a separator that the key's values never hold.")
	WritesNotDurable = declare("DURABILITY_NONE", GroupWarning,
		"Use the default durability, or sweep after each failover of the target.")
	ResyncDue = declare("RESYNC_DUE", GroupWarning,
		"A running entity rewrites them by itself, and `rootstream wait` waits for that.")
	EntityConfigurationChanged = declare("ENTITY_CONFIGURATION_CHANGED", GroupWarning,
		"Start the entity again, with --snapshot if existing documents need the change.")
	RetentionRunningOut = declare("RETENTION_RUNNING_OUT", GroupWarning,
		"Get the entity running and caught up, or lengthen the source's retention.")
	WALRetained = declare("WAL_RETAINED", GroupWarning,
		"Keep a capture running, and mend or delete any entity whose changes cannot be read. Until then the source's disk fills.")
	PublicationBlocksWrites = declare("PUBLICATION_BLOCKS_WRITES", GroupWarning,
		"Give the table a primary key or REPLICA IDENTITY FULL, or take it out of the publication.")
	PublicationUnguarded = declare("PUBLICATION_UNGUARDED", GroupWarning,
		"Have a superuser, or the managed service's administrator, run the script of `rootstream plan --sql`.")
	InstallsEventTrigger = declare("INSTALLS_EVENT_TRIGGER", GroupWarning,
		"Nothing needs doing. It runs within each DDL statement of the database, and goes with Rootstream's last publication.")
	SetsReplicaIdentity = declare("SETS_REPLICA_IDENTITY", GroupWarning,
		"Nothing needs doing. It locks each table for a moment, and the table's updates and deletes then write more WAL.")
	ReplicaIdentityPending = declare("REPLICA_IDENTITY_PENDING", GroupWarning,
		"Rootstream tries again when those transactions have ended, and does not make the application wait meanwhile.")
	NewPartitionsNeedIdentity = declare("NEW_PARTITIONS_NEED_IDENTITY", GroupWarning,
		"Run ALTER TABLE ... REPLICA IDENTITY FULL in the transaction that adds a partition, or set enableCapture with the owner's rights.")
	SQLiteNotInWAL = declare("SQLITE_NOT_IN_WAL_MODE", GroupWarning,
		"Run PRAGMA journal_mode=WAL on the file. From then on, back it up with .backup or VACUUM INTO, not with cp.")
	FanoutLarge = declare("DATA_MODEL_FANOUT_LARGE", GroupWarning,
		"If this is usual, mark the table untracked or leave its columns out of the document.")
	SearchFailed = declare("DATA_MODEL_SEARCH_FAILED", GroupWarning,
		"Write the join so that it cannot fail on any row, for example with its cast inside a CASE, or mend the row.")
	RootsSkipped = declare("DATA_MODEL_ROOTS_SKIPPED", GroupWarning,
		"List the skipped roots and mend their rows. Each is written at its next change.")
	SchemaChanged = declare("SCHEMA_CHANGED", GroupWarning,
		"Nothing needs doing.")
	SchemaLocked = declare("SCHEMA_LOCKED", GroupWarning,
		"Save the entity again when the table gains a column, or set schemaChanges to evolve.")
	TargetEmptiedOnSnapshot = declare("TARGET_EMPTIED_ON_SNAPSHOT", GroupWarning,
		"Give the entity a table of its own, and take snapshots while nobody needs it.")
	EntityNotInFile = declare("ENTITY_NOT_IN_FILE", GroupWarning,
		"Add the entity to the file, or apply with --prune to delete it.")
	ScheduleNotInFile = declare("SCHEDULE_NOT_IN_FILE", GroupWarning,
		"Add the schedule to the file, or apply with --prune to delete it.")
	JobRefused = declare("JOB_REFUSED", GroupWarning,
		"Run `rootstream jobs` to see why. The job runs again at its next time.")
	EntityRestored = declare("ENTITY_RESTORED", GroupWarning,
		"Run `rootstream start`, which copies it in full. Its jobs wait until somebody starts or stops it.")
	NotRestored = declare("NOT_RESTORED", GroupWarning,
		"To have it as the backup does, delete it and restore again.")
	SourceNotReleased = declare("SOURCE_NOT_RELEASED", GroupWarning,
		"Remove from the source what the message names, or it keeps changes for ever.")
	SweepDue = declare("SWEEP_DUE", GroupWarning,
		"Nothing needs doing unless the sweep is held.")
	OrphansFound = declare("ORPHANS_FOUND", GroupWarning,
		"Run `rootstream reconcile --yes` to delete them. With a key prefix or ownsCollection, automatic sweeps do.")
	TargetColumnNarrower = declare("TARGET_COLUMN_NARROWER", GroupWarning,
		"Widen the column, or the first value that does not fit stops the entity.")
	TargetColumnAsText = declare("TARGET_COLUMN_AS_TEXT", GroupWarning,
		"To get another column, give the field a type. A value that does not fit it stops the entity.")
	TargetRowsWaiting = declare("TARGET_ROWS_WAITING", GroupWarning,
		"Nothing needs doing. They are written when the other rows have changed, and the entity stops if none ever does.")
	TargetConstraint = declare("TARGET_CONSTRAINT", GroupWarning,
		"Nothing needs doing if the source keeps the same rule. Otherwise drop the constraint, since a row that breaks it stops the entity.")
	TargetMappingDiffers = declare("TARGET_MAPPING_DIFFERS", GroupWarning,
		"Nothing needs doing. The cluster needs room for both indexes meanwhile.")
	TargetKeyNotIndexed = declare("TARGET_KEY_NOT_INDEXED", GroupWarning,
		"Index the key's columns on the target, or every batch scans the table.")
	TargetKeyCollation = declare("TARGET_KEY_COLLATION", GroupWarning,
		"Give the column a binary collation, or the source's.")
)

// Errors between the model and the target refuse the save.
var (
	RootKeyNotMapped = declare("ROOT_KEY_NOT_MAPPED", GroupTarget,
		"Map every column of the root key to a field.")
	MappingFunctionNotSupported = declare("MAPPING_FUNCTION_NOT_SUPPORTED", GroupTarget,
		"Compute the value in the SELECT instead.")
	TechnicalFieldNotSupported = declare("TECHNICAL_FIELD_NOT_SUPPORTED", GroupTarget,
		"Use a static value. A document made of many rows has no single operation or time.")
	TargetKeyMismatch = declare("TARGET_KEY_MISMATCH", GroupTarget,
		"Make the target's key exactly the columns of the root key.")
	TargetIsSource = declare("TARGET_IS_SOURCE", GroupTarget,
		"Write another table, schema or database.")
	DocumentKeyspaceShared = declare("DOCUMENT_KEYSPACE_SHARED", GroupTarget,
		"Give each entity of the collection a prefix that does not begin another's.")
	UnsupportedByConnector = declare("UNSUPPORTED_BY_CONNECTOR", GroupTarget,
		"Choose a source or target that can do this.")
	GS1IDKeyTypeNotSupported = declare("GS1_ID_KEY_TYPE_NOT_SUPPORTED", GroupTarget,
		"Use the TRIMMED rendering, or another key.")
	BidirectionalNotSupported = declare("BIDIRECTIONAL_NOT_SUPPORTED", GroupTarget,
		"Do not read the collection back into its source.")
	TargetCannotHoldNested = declare("TARGET_CANNOT_HOLD_NESTED", GroupTarget,
		"Write to a document target or a PostgreSQL documentColumn, or remove the child levels.")
	TargetColumnNotFed = declare("TARGET_COLUMN_NOT_FED", GroupTarget,
		"Map a field to the column, give it a default, or let it hold NULL.")
	TargetSideEffects = declare("TARGET_SIDE_EFFECTS", GroupTarget,
		"Disable the target table's foreign keys and triggers, then start the entity.")
	TargetMappingInvalid = declare("TARGET_MAPPING_INVALID", GroupTarget,
		"Correct the settings or the mappings of the entity's target.")
	IncompatibleDataTypes = declare("INCOMPATIBLE_DATA_TYPES", GroupTarget,
		"Change the target's column first, or leave the field out.")
)

// A data error concerns one root. The write strategy decides what follows.
var (
	KeyNotUnique = declare("KEY_NOT_UNIQUE", GroupData,
		"Add the columns that tell the rows apart to the level's key, or remove the duplicate rows.")
	OneLevelMultipleRows = declare("ONE_LEVEL_MULTIPLE_ROWS", GroupData,
		"Make the level MANY, or filter it to one row.")
	RootIDCollision = declare("ROOT_ID_COLLISION", GroupData,
		"Change one of the keys, or choose a key mapping that tells them apart.")
	RootKeyNull = declare("ROOT_KEY_NULL", GroupData,
		"Give those rows a key, choose another key, or leave them out with IS NOT NULL in a Query entity.")
	ValueNotUTF8 = declare("VALUE_NOT_UTF8", GroupData,
		"Mend the text in the source, or leave its column out.")
	DocumentRefused = declare("DOCUMENT_REFUSED", GroupData,
		"Mend the value in the source, or change the mappings of the entity's target.")
	AggregateTooLarge = declare("AGGREGATE_TOO_LARGE", GroupData,
		"Raise maxItemsPerLevel or maxDocumentBytes, or make the document or its id smaller.")
)

// System issues stop or slow one entity. The others go on.
var (
	ModelNoLongerDerivable = declare("MODEL_NO_LONGER_DERIVABLE", GroupSystem,
		"Run `rootstream plan` to see the cause, mend it, and start the entity.")
	RetentionExceededResyncRequired = declare("RETENTION_EXCEEDED_RESYNC_REQUIRED", GroupSystem,
		"Run `rootstream start --snapshot`, and keep changes for longer than the entity may be stopped.")
	SourceChanged = declare("SOURCE_CHANGED", GroupSystem,
		"If that is a mistake, correct the source's url, and start the entity if it has failed. "+
			"To copy that database over the target, run `rootstream apply --resync` and confirm. In REST, add resync=true&confirmSource=true.")
	ResyncRequired = declare("RESYNC_REQUIRED", GroupSystem,
		"Run `rootstream start --snapshot`. Add --empty-first to remove the documents under the old key.")
	RebuildRequired = declare("REBUILD_REQUIRED", GroupSystem,
		"Run `rootstream start --snapshot`, or `rootstream reconcile --yes`.")
	MassDeleteHeld = declare("DATA_MODEL_MASS_DELETE_HELD", GroupSystem,
		"If the rows are being reloaded, wait. If the deletes are meant, run `rootstream release`.")
	ReconcileIndexMissing = declare("RECONCILE_INDEX_MISSING", GroupSystem,
		"Create the index that the message gives, and sweep again.")
	ConnectionInvalid = declare("CONNECTION_INVALID", GroupSystem,
		"Correct the connection's settings.")
	AuthenticationFailed = declare("AUTHENTICATION_FAILED", GroupSystem,
		"Correct the user name and password, or grant the user what it lacks.")
	SourceUnavailable = declare("SOURCE_UNAVAILABLE", GroupSystem,
		"Check the source. Rootstream keeps trying, and loses nothing meanwhile.")
	TargetUnavailable = declare("TARGET_UNAVAILABLE", GroupSystem,
		"Check the target. Rootstream keeps trying, and loses nothing meanwhile.")
	TargetBlocked = declare("TARGET_BLOCKED", GroupSystem,
		"Free disk space on the cluster, lift the block or open the index. Rootstream keeps trying, and loses nothing meanwhile.")
	ReplacementIncomplete = declare("REPLACEMENT_INCOMPLETE", GroupSystem,
		"Mend the skipped roots or the mappings, or delete those documents from the index. The switch then follows by itself.")
	TargetNotFound = declare("TARGET_NOT_FOUND", GroupSystem,
		"Create it in the target, or correct its name.")
	TargetExpiresDocuments = declare("TARGET_EXPIRES_DOCUMENTS", GroupSystem,
		"Lift the limit on the life of the target's documents.")
	TargetRejectedRow = declare("TARGET_REJECTED_ROW", GroupSystem,
		"Mend the row in the source or the table in the target, then start the entity.")
	CaptureStalled = declare("CAPTURE_STALLED", GroupSystem,
		"Start SQL Server Agent and the database's capture job.")
	ReplicationSlotsExhausted = declare("REPLICATION_SLOTS_EXHAUSTED", GroupSystem,
		"Each pipeline needs a slot and a sender. "+
			"Raise max_replication_slots and max_wal_senders and restart PostgreSQL, or drop slots that nobody uses.")
	ScanNotVisible = declare("SCAN_NOT_VISIBLE", GroupSystem,
		"Grant the login VIEW DATABASE STATE.")
	SourceShapeChanged = declare("SOURCE_SHAPE_CHANGED", GroupSystem,
		"Run `rootstream plan` to see what changed.")
	SourceColumnMissing = declare("SOURCE_COLUMN_MISSING", GroupSystem,
		"Save the entity without the column, or with its new name, and start it.")
	SourceTypeChanged = declare("SOURCE_TYPE_CHANGED", GroupSystem,
		"Change the column in the target, and start the entity as `rootstream plan` says.")
	SourceValuesRewritten = declare("SOURCE_VALUES_REWRITTEN", GroupSystem,
		"Run `rootstream start --snapshot`, or with --empty-first if the column is in the key.")
	SourceKeyChanged = declare("SOURCE_KEY_CHANGED", GroupSystem,
		"Mend the table's key or save the entity with the new one, and run `rootstream start --empty-first`.")
	SourceTableDropped = declare("SOURCE_TABLE_DROPPED", GroupSystem,
		"Stop and delete the entity, or bring the table back and run `rootstream start --snapshot`.")
	ServiceMissing = declare("SERVICE_MISSING", GroupSystem,
		"Run a process that has this service in --services.")
	StoreUnwritable = declare("STORE_UNWRITABLE", GroupSystem,
		"Make room on the disk that NATS stores on, and restart an external NATS.")
	Retrying = declare("RETRYING", GroupSystem,
		"Rootstream keeps trying, and loses nothing meanwhile. Its log has the details.")
	FormatTooNew = declare("FORMAT_TOO_NEW", GroupSystem,
		"Run the release that wrote this data, or a later one.")
)

// A request's issue refuses one call, and changes nothing.
var (
	InvalidRequest = declare("INVALID_REQUEST", GroupRequest,
		"Correct the request at the place named. /openapi.json describes every route.")
	Unauthenticated = declare("UNAUTHENTICATED", GroupRequest,
		"Send a valid token as `Authorization: Bearer <token>`. The commands take it from ROOTSTREAM_TOKEN.")
	Forbidden = declare("FORBIDDEN", GroupRequest,
		"Ask a Super Admin for the role that the message names.")
	DeniedByPolicy = declare("DENIED_BY_POLICY", GroupRequest,
		"Leave out what the message names, or ask a Super Admin to change the policy.")
	TooManyAttempts = declare("TOO_MANY_ATTEMPTS", GroupRequest,
		"Wait for as long as the message says. Tokens keep working meanwhile.")
	LastSuperAdmin = declare("LAST_SUPER_ADMIN", GroupRequest,
		"Make another user a Super Admin first.")
	NotFound = declare("NOT_FOUND", GroupRequest,
		"Run `rootstream status` to see what there is.")
	AlreadyExists = declare("ALREADY_EXISTS", GroupRequest,
		"Choose another name, or change the one that exists.")
	EditConflict = declare("EDIT_CONFLICT", GroupRequest,
		"Read it again, and repeat your change.")
	EntityRunning = declare("ENTITY_RUNNING", GroupRequest,
		"Run `rootstream stop` first.")
	EntityNotRunning = declare("ENTITY_NOT_RUNNING", GroupRequest,
		"Run `rootstream start` first.")
	AlreadyUnderWay = declare("ALREADY_UNDER_WAY", GroupRequest,
		"Wait until it has finished.")
	InMaintenance = declare("IN_MAINTENANCE", GroupRequest,
		"Take the pipeline out of maintenance first.")
	WaitTimedOut = declare("WAIT_TIMED_OUT", GroupRequest,
		"Run `rootstream status` to see how far the entity is, and wait for longer.")
	ControlUnavailable = declare("CONTROL_UNAVAILABLE", GroupRequest,
		"Check NATS and the server's log, and try again.")
	BackupUnusable = declare("BACKUP_UNUSABLE", GroupRequest,
		"Restore a file as `rootstream backup` wrote it.")
	TooManyDeletes = declare("MORE_DELETES_THAN_CONFIRMED", GroupRequest,
		"If the deletes are meant, confirm the new number: run the command again, with --max-deletes if it was given one.")
	ConfirmationNeeded = declare("CONFIRMATION_NEEDED", GroupRequest,
		"Add --yes to go ahead without being asked.")
)
