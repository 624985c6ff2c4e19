module agent

go 1.25

require agentyard v0.0.0

require go.bytecodealliance.org/pkg v0.0.0 // indirect

// `agentyard build` keeps these folders up to date.
replace (
	agentyard => ./.agent/sdk
	go.bytecodealliance.org/pkg => ./.agent/sdk/support
)
