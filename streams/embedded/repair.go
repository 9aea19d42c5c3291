package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/rootstream/rootstream/streams"
	"github.com/rootstream/rootstream/streams/broker"
	"github.com/rootstream/rootstream/streams/lease"
	"github.com/rootstream/rootstream/streams/storedir"
)

// A remedy is what the server does at start-up about a stream that has lost messages.
type remedy int

const (
	// rebuildAll keeps the readable messages, and has every entity rebuilt. It is the default, and so applies to the list
	// of skipped roots and to targets that are stored in this NATS.
	rebuildAll remedy = iota
	// rebuildEntity removes the stream. Its entity, or each entity of its pipeline, notices that and treats it as a gap in its changes.
	rebuildEntity
	// keepRest keeps the readable messages. It is for history, and for records whose loss only causes some work to be repeated.
	keepRest
	// dropAll empties the stream. It is for records that expire anyway. It is also for spills, since a worker asks for a sweep when
	// it finds a spill missing.
	dropAll
	// refuse keeps the server from starting. It is for records that only an operator can restore.
	refuse
)

// sleepStream has the records of the entities that sleep. One whose record is gone counts as having lost its streams.
const sleepStream = "KV_" + streams.SleepBucket

var remedies = map[string]remedy{
	"KV_rootstream_config":        refuse,
	"KV_rootstream_access":        refuse,
	"KV_rootstream_progress":      keepRest,
	"RS_AUDIT":                    keepRest,
	"RS_NOTIFICATIONS":            keepRest,
	"KV_rootstream_sessions":      dropAll,
	"KV_rootstream_troubles":      dropAll,
	"KV_" + lease.Bucket:          dropAll,
	"KV_" + lease.HeartbeatBucket: dropAll,
	sleepStream:                   dropAll,
	"OBJ_" + broker.SpillBucket:   dropAll,
}

var entityStream = regexp.MustCompile(`^RS_[[:alnum:]]+_(WINDOWS|ROOTS|DOCS|RECHECKS|CHANGES)$`)

func remedyOf(name string) remedy {
	if entityStream.MatchString(name) {
		return rebuildEntity
	}
	return remedies[name]
}

func irreplaceable(name string) bool { return remedyOf(name) == refuse }

// tracksKeys reports whether the loss of any key's last record has to be noticed, because an earlier record would take its place.
func tracksKeys(name string) bool { return irreplaceable(name) || name == sleepStream }

// errDamaged means that the data directory has lost irreplaceable records, so restarting will not help.
var errDamaged = errors.New("the configuration is damaged")

// damageOf describes the damage that calls for a stream's remedy. It is empty for a healthy stream.
func damageOf(stream *storedir.Stream) string {
	if remedyOf(stream.Name) != rebuildEntity {
		return stream.Loss
	}
	if stream.SettingsLost {
		return cmp.Or(stream.Loss, "its settings cannot be read")
	}
	return cmp.Or(stream.Loss, stream.ConsumerDamage)
}

// repair checks the store while no server has it open, and applies the remedies. If it returns errDamaged, it has
// changed nothing.
func (s *Server) repair() error {
	found, err := s.manifest.Check(func(name string) bool { return tracksKeys(name) || remedyOf(name) == rebuildEntity })
	if err != nil {
		return fmt.Errorf("read the data directory: %w", err)
	}
	needs := func(r remedy) int {
		return slices.IndexFunc(found, func(stream *storedir.Stream) bool { return remedyOf(stream.Name) == r && damageOf(stream) != "" })
	}
	if i := needs(refuse); i >= 0 {
		return fmt.Errorf("%w in %s: the stream %s has lost records (%s). Put back a copy of that directory, or serve with an empty "+
			"--data-dir and the same ROOTSTREAM_SECRET_KEY (or file secret-key) and run `rootstream restore` or `rootstream apply`",
			errDamaged, s.dir, found[i].Name, found[i].Loss)
	}
	// Remove the entities' streams first. Otherwise a crash could erase the evidence of a loss before the rebuild is
	// arranged.
	everyEntity := needs(rebuildAll) >= 0
	for _, stream := range found {
		damage := damageOf(stream)
		if damage != "" {
			s.log.Error().Str("stream", stream.Name).Str("damage", damage).Msg("a stream of the data directory is damaged")
		}
		switch {
		case stream.Name == sleepStream && everyEntity:
			err = errors.Join(err, stream.Empty())
		case remedyOf(stream.Name) != rebuildEntity:
		case damage != "" || everyEntity:
			err = errors.Join(err, stream.Remove())
		default:
			err = errors.Join(err, stream.Salvage())
		}
	}
	for _, stream := range found {
		switch r := remedyOf(stream.Name); {
		case err != nil || r == rebuildEntity:
		case r == dropAll && stream.Loss != "":
			err = stream.Empty()
		default:
			err = stream.Salvage()
		}
	}
	if err == nil {
		err = s.manifest.Restart(found)
	}
	if err != nil {
		return fmt.Errorf("write to the data directory: %w; see that its disk has room", err)
	}
	return nil
}
