// Package programs tests the gateway with real programs on either side: Codex
// and Claude Code as its clients, and llama.cpp as its provider.
//
// Each is found by its variable (COMBO_CODEX, COMBO_CLAUDE, COMBO_LLAMA_SERVER)
// or on PATH, and a test skips without it. The agents call their makers' hosts
// unasked, so each test runs in a network namespace that has only loopback.
package programs
