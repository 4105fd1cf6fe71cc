package kinesistest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// accessKey is the only one that the proxy accepts.
const accessKey = "dummy"

const foreignRegion = "eu-north-1"

// Faults is how the proxy departs from kinesalite for one stream.
type Faults struct {
	// Page is the most shards in a listing, and Limit the most records in a reply.
	Page, Limit int
	// Refuse may return the name of an error, given a call's action, its shard if
	// it has one, and how many such calls came before.
	Refuse func(action, shard string, before int) string
	// Empty says that a GetRecords is to find nothing, far from the shard's tip.
	Empty func(shard string, before int) bool
	// Hidden shards are left out of listings. Expired ones cannot be read either.
	Hidden, Expired []int
	// Later sets the service's clock ahead. Records keep their times.
	Later time.Duration
	// Trimmed is a sequence number. No record up to it is given.
	Trimmed string
	// Foreign puts the stream in another account and region, so that each call needs its ARN and must be signed for there.
	Foreign bool
}

// Set replaces the stream's faults.
func (s *Stream) Set(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

// Calls returns when the proxy got each call of an action, for a shard or else "".
func (s *Stream) Calls(action, shard string) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls[action+shard])
}

func serve(w http.ResponseWriter, r *http.Request) {
	var request, reply message
	now := time.Now()
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		reply = refusal("SerializationException", err.Error())
	} else if !strings.Contains(r.Header.Get("Authorization"), "Credential="+accessKey+"/") {
		reply = refusal("UnrecognizedClientException", "the access key is not known")
	} else {
		var later time.Duration
		reply, later = route(strings.TrimPrefix(path.Ext(r.Header.Get("X-Amz-Target")), "."), request, strings.Contains(r.Header.Get("Authorization"), "/"+foreignRegion+"/"))
		now = now.Add(later)
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	if reply.Type != "" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(reply) // the caller may have gone
}

// route finds a request's stream. The proxy's iterators are STREAM|SHARD|ITERATOR, and its tokens STREAM||OFFSET.
func route(action string, request message, signedForeign bool) (reply message, later time.Duration) {
	name := request.StreamName
	shard := request.ShardId
	inner := ""
	if parts := strings.Split(cmp.Or(request.ShardIterator, request.NextToken), "|"); len(parts) == 3 {
		if name != "" {
			return refusal("InvalidArgumentException", "a token came with a stream's name"), 0
		}
		name = parts[0]
		shard = parts[1]
		inner = parts[2]
	}
	arn := request.StreamARN
	if name == "" {
		name = path.Base(arn)
		request.StreamName = name
	}
	request.StreamARN = "" // kinesalite knows only names
	entry, known := streams.Load(name)
	if !known {
		return refusal("ResourceNotFoundException", "no such stream"), 0
	}
	s := entry.(*Stream)
	s.mu.Lock()
	f := s.faults
	before := len(s.calls[action+shard])
	s.calls[action+shard] = append(s.calls[action+shard], time.Now())
	s.mu.Unlock()
	if f.Refuse != nil {
		if code := f.Refuse(action, shard, before); code != "" {
			return refusal(code, "as the test asks"), f.Later
		}
	}
	switch {
	case f.Foreign && (arn != s.ARN() || !signedForeign):
		reply = refusal("ResourceNotFoundException", "no such stream")
	case among(f.Expired, shard):
		reply = refusal("ResourceNotFoundException", "no such shard")
	case action == "ListShards":
		reply = f.list(name, inner)
	case action == "GetRecords":
		reply = f.records(shard, inner, request.Limit, before)
	case request.ShardIteratorType == "AT_TIMESTAMP":
		reply = iteratorAt(request)
	default:
		reply = ask(action, request)
	}
	for _, iterator := range []*string{&reply.ShardIterator, &reply.NextShardIterator} {
		if *iterator != "" {
			*iterator = name + "|" + shard + "|" + *iterator
		}
	}
	return reply, f.Later
}

func among(numbers []int, shard string) bool {
	return slices.ContainsFunc(numbers, func(n int) bool { return ShardID(n) == shard })
}

func (f Faults) list(name, token string) message {
	reply := ask("ListShards", message{StreamName: name})
	offset, _ := strconv.Atoi(token)
	reply.Shards = slices.DeleteFunc(reply.Shards, func(s shard) bool { return among(f.Hidden, s.ID) || among(f.Expired, s.ID) })
	if reply.Shards = reply.Shards[min(offset, len(reply.Shards)):]; f.Page > 0 && len(reply.Shards) > f.Page {
		reply.Shards, reply.NextToken = reply.Shards[:f.Page], name+"||"+strconv.Itoa(offset+f.Page)
	}
	return reply
}

func (f Faults) records(shard, iterator string, limit, before int) message {
	behind := time.Hour.Milliseconds() + f.Later.Milliseconds()
	if f.Empty != nil && f.Empty(shard, before) {
		return message{Records: []Entry{}, NextShardIterator: iterator, MillisBehindLatest: &behind}
	}
	reply := ask("GetRecords", message{ShardIterator: iterator, Limit: cmp.Or(f.Limit, limit)})
	found := len(reply.Records)
	reply.Records = slices.DeleteFunc(reply.Records, func(e Entry) bool { return e.SequenceNumber <= f.Trimmed })
	if found > 0 && found == f.Limit { // kinesalite never says that it is behind
		reply.MillisBehindLatest = &behind
	}
	return reply
}

// iteratorAt stands in for kinesalite, which gives no answer for a time after a shard's last record.
func iteratorAt(request message) message {
	at := request.Timestamp
	request.ShardIteratorType = "TRIM_HORIZON"
	request.Timestamp = 0
	for _, e := range ask("GetRecords", ask("GetShardIterator", request)).Records {
		if e.ApproximateArrivalTimestamp < at {
			request.ShardIteratorType = "AFTER_SEQUENCE_NUMBER"
			request.StartingSequenceNumber = e.SequenceNumber
		}
	}
	return ask("GetShardIterator", request)
}
