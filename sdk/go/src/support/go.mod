// Agentyard's own code, under the path that the generated bindings import, so that a build downloads nothing.
module go.bytecodealliance.org/pkg

go 1.25
