package agentyard

import (
	"io"
	"strings"
	"time"

	calls "agentyard/bindings/agentyard_agent_calls"
	model "agentyard/bindings/agentyard_agent_model"
	peers "agentyard/bindings/agentyard_agent_peers"
)

// Peer is another agent, as the grant's [[peers]] name it.
type Peer struct {
	Name, Description string
	Skills            []Skill
}

// Skill is one of those on a peer's card.
type Skill struct {
	ID, Name, Description string
	Tags, Examples        []string
}

// To says where a message goes, and how. Set either Peer or Skill.
type To struct {
	Peer string `json:"peer,omitempty"`
	// Skill tries the peers that have it in the grant's order, and moves on only from one that did nothing.
	Skill string `json:"skill,omitempty"`
	// TaskID answers that task's question.
	TaskID    string `json:"taskId,omitempty"`
	ContextID string `json:"contextId,omitempty"`
	// Within this task, sends with the same Key and content are one message, so a retry repeats no work.
	Key string `json:"key,omitempty"`
	// Stream asks for updates before the result.
	Stream bool `json:"stream,omitempty"`
	// Timeout, if set, gives up with outcome-unknown. The peer's task goes on.
	Timeout  time.Duration  `json:"-"`
	Metadata map[string]any `json:"metadata,omitempty"`
}

// Update is news of a peer's task. A task that failed is a State, not an error.
type Update struct {
	// TaskID is empty if the peer answered with a bare message.
	Peer, TaskID, ContextID string
	// State is working, completed, input-required, auth-required, rejected, failed or canceled.
	State string
	// Message is what the peer said with that state. It may be empty.
	Message []Part
	// Artifacts are, in the result, all of the task's. Before that, the chunk that just came, if any.
	Artifacts []Artifact
}

// Text returns the text parts of the message, one to a line.
func (u Update) Text() string { return Message{Parts: u.Message}.Text() }

// Artifact is a result of a peer's task, or one chunk of it.
type Artifact model.Artifact

// Text returns the text parts, joined with nothing between them, as a streamed text has a part for each chunk.
func (a Artifact) Text() string {
	var text strings.Builder
	for _, part := range a.Parts {
		if part.Content.Tag() == model.ContentText {
			text.WriteString(part.Content.Text())
		}
	}
	return text.String()
}

// Data returns the JSON of the first data part, or nil.
func (a Artifact) Data() []byte {
	for _, part := range a.Parts {
		if part.Content.Tag() == model.ContentData {
			return []byte(part.Content.Data())
		}
	}
	return nil
}

// Delegation has as its pieces the updates before the last, which is its result.
type Delegation = Pending[Update, Update]

// FindPeers returns the granted peers that can be reached: those with this skill id or tag, or with "" all.
func FindPeers(skill string) ([]Peer, error) {
	call := peers.Find(optional(skill))
	defer call.Drop()
	return readJSON[[]Peer](call)
}

// Delegate sends a message to a peer and returns at once.
func Delegate(to To, parts ...Part) *Delegation {
	options := struct {
		To
		TimeoutMs uint32 `json:"timeoutMs,omitempty"`
	}{To: to}
	if to.Timeout != 0 {
		// A deadline that has passed must not come out as no timeout.
		options.TimeoutMs = max(milliseconds(to.Timeout), 1)
	}
	return start(options, func(options string) *calls.Call { return peers.Send(parts, options) }, nextUpdate)
}

// CancelPeer cancels a peer's task, and returns it as it then is.
func CancelPeer(peer, taskID string) (Update, error) {
	return (&Delegation{call: peers.Cancel(valid(peer), valid(taskID)), step: nextUpdate}).Result()
}

func nextUpdate(call *calls.Call) (*Update, Update, error) {
	next, err := unpack(peers.Next(call))
	if err != nil {
		return nil, Update{}, err
	}
	wire, found := next.Get()
	if !found {
		return nil, Update{}, io.ErrUnexpectedEOF
	}
	update := Update{
		Peer: wire.Peer, TaskID: wire.TaskId, ContextID: wire.ContextId, State: wire.State, Message: wire.Message,
	}
	for _, artifact := range wire.Artifacts {
		update.Artifacts = append(update.Artifacts, Artifact(artifact))
	}
	if wire.Last {
		return nil, update, nil
	}
	return &update, Update{}, nil
}
