package couchbase

import (
	"encoding/json"
	"fmt"
	"slices"
)

// errorMap tells clients what the less common statuses mean, and which to retry.
const errorMap = `{"version":2,"revision":1,"errors":{
"4":{"name":"EINVAL","desc":"Invalid packet","attrs":["internal","invalid-input"]},
"8":{"name":"NO_BUCKET","desc":"Not connected to any bucket","attrs":["conn-state-invalidated"]},
"24":{"name":"EACCESS","desc":"Not authorized for command","attrs":["support"]},
"85":{"name":"EBUSY","desc":"Busy, try again","attrs":["temp","retry-now"]},
"86":{"name":"ETMPFAIL","desc":"Temporary failure","attrs":["temp","retry-now"]}}}`

type nodeEntry struct {
	Hostname string         `json:"hostname"`
	Services map[string]int `json:"services,omitempty"`
	ThisNode bool           `json:"thisNode,omitempty"`
}

type vBucketMap struct {
	HashAlgorithm string   `json:"hashAlgorithm"`
	Replicas      int      `json:"numReplicas"`
	Servers       []string `json:"serverList"`
	Map           [][]int  `json:"vBucketMap"`
}

type clusterMap struct {
	Revision     int         `json:"rev"`
	Epoch        int         `json:"revEpoch"`
	NodesExt     []nodeEntry `json:"nodesExt"`
	Name         string      `json:"name,omitempty"`
	UUID         string      `json:"uuid,omitempty"`
	BucketType   string      `json:"bucketType,omitempty"`
	NodeLocator  string      `json:"nodeLocator,omitempty"`
	Capabilities []string    `json:"bucketCapabilities,omitempty"`
	Nodes        []nodeEntry `json:"nodes,omitempty"`
	VBuckets     *vBucketMap `json:"vBucketServerMap,omitempty"`
}

// clusterMap describes the bucket, or the cluster alone if b is nil.
func (s *Server) clusterMap(b *bucket) []byte {
	services := map[string]int{"kv": s.dataPort, "mgmt": s.httpPort}
	if !s.config.NoQuery {
		services["n1ql"] = s.httpPort
	}
	if s.config.TLS {
		services["kvSSL"], services["mgmtSSL"], services["n1qlSSL"] = s.dataPort, s.httpPort, services["n1ql"]
	}
	m := clusterMap{Revision: s.revision, Epoch: 1, NodesExt: []nodeEntry{{Hostname: "127.0.0.1", Services: services, ThisNode: true}}}
	if b != nil {
		m.Name, m.UUID, m.NodeLocator, m.BucketType = b.Name, b.uuid, "vbucket", "membase"
		if b.Ephemeral {
			m.BucketType = "ephemeral"
		}
		m.Capabilities = []string{"collections", "durableWrite", "cccp", "nodesExt"}
		if s.canScan(b) {
			m.Capabilities = append(m.Capabilities, "rangeScan")
		}
		m.Nodes = []nodeEntry{{Hostname: fmt.Sprintf("127.0.0.1:%d", s.httpPort)}}
		// The one node is active for every vBucket, and no replica has a node.
		chain := append([]int{0}, slices.Repeat([]int{-1}, b.Replicas)...)
		m.VBuckets = &vBucketMap{"CRC", b.Replicas, []string{fmt.Sprintf("127.0.0.1:%d", s.dataPort)}, slices.Repeat([][]int{chain}, len(b.sequences))}
	}
	text, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	return text
}

func (s *Server) canScan(b *bucket) bool { return !s.config.NoRangeScan && !b.Ephemeral }
