/* A setup is a runtime's file with its options and its rules, wherever those
 * came from. What a canary proves holds for every process with that setup. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Records the options and rules that harness has not chosen itself, so that it
 * can judge them. This runs once, before main and before the calls below. */
void setup_record(void);

/* Covers what harness does not know of the setup. The rest is in the prefix
 * that it chose for the proofs. */
uint64_t setup_hash(void);

/* Carries `hash` on over the identity of a module's file, if there is one. */
uint64_t hash_module(uint64_t hash, const struct link_map *module);

/* A proof is a file, which all the tests of a run see. */
bool proof_exists(uint64_t hash);
void proof_publish(uint64_t hash);
