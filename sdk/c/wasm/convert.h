// Between the contract's types and the SDK's.
//
// What comes in is on the heap, and `take_` frees it. What goes out is in the arena.

#ifndef ROUNDPEN_CONVERT_H
#define ROUNDPEN_CONVERT_H

#include "../src/internal.h"
#include "bindings.h"

typedef bindings_string_t wit_string;
typedef bindings_list_u8_t wit_bytes;
typedef roundpen_plugin_types_context_t wit_context;
typedef roundpen_plugin_types_fault_t wit_fault;
typedef roundpen_plugin_types_measure_t wit_measure;
typedef roundpen_plugin_types_message_t wit_message;
typedef roundpen_plugin_types_part_t wit_part;
typedef roundpen_plugin_types_reply_t wit_reply;
typedef roundpen_plugin_types_turn_t wit_turn;

// The SDK's enums are in the order of the contract's variants.
_Static_assert(RP_LIMIT == ROUNDPEN_PLUGIN_TYPES_FAULT_LIMIT, "faults");
_Static_assert(RP_OTHER == ROUNDPEN_PLUGIN_TYPES_PART_OTHER, "parts");
_Static_assert(RP_ROW == ROUNDPEN_PLUGIN_TYPES_MEASURE_ROW, "measures");

// An empty list has a pointer that was never allocated.
#define FREE_LIST(list) ((list).len ? free((list).ptr) : (void)0)

static const char *take_text(wit_string text);
static const char *take_optional(bindings_option_string_t text);
static rp_bytes take_bytes(wit_bytes bytes);
static const rp_json *take_json(wit_string text);
static rp_message take_message(wit_message message);
static rp_turn take_turn(wit_turn turn);
static rp_reply take_reply(wit_reply reply);
static rp_context take_context(wit_context context);

// Makes it pending.
static void take_fault(wit_fault fault);

static wit_string give_text(const char *text);
static wit_bytes give_bytes(rp_bytes bytes);
static wit_string give_json(const rp_json *value);
static wit_string give_object(const rp_json *object_or_null);
static wit_turn give_turn(rp_turn turn);
static wit_measure give_measure(rp_metric metric);

#endif
