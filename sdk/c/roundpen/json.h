// JSON values. NULL stands for a missing value, and is written as null.

#ifndef ROUNDPEN_JSON_H
#define ROUNDPEN_JSON_H

#include "fault.h"
#include "text.h"

typedef struct rp_json rp_json;

// Join them with `|` to allow several. An integer is a number too.
enum {
    RP_NULL = 1,
    RP_BOOL = 2,
    RP_INTEGER = 4,
    RP_NUMBER = 8,
    RP_STRING = 16,
    RP_LIST = 32,
    RP_OBJECT = 64,
};

// Whether a value has one of these types. An integer is a whole number that fits `int64_t`.
bool rp_is(const rp_json *value, unsigned types);

// The value of a key, or the item at an index. NULL if there is none, so calls can be nested.
const rp_json *rp_get(const rp_json *object, const char *key);
const rp_json *rp_at(const rp_json *list_or_object, size_t index);

// The key at an index, or NULL. Keys keep their order.
const char *rp_key_at(const rp_json *object, size_t index);

// How many items or keys there are: 0 for any other value.
size_t rp_count(const rp_json *value);

// What a value holds. For the wrong type they abort, as `rp_abort` does, so ask `rp_is` first if
// the policy chose the value. While a fault is pending they return 0 or "" instead.
#define rp_as_bool(value) rp_as_bool_at(RP_HERE, value)
#define rp_as_int(value) rp_as_int_at(RP_HERE, value)
#define rp_as_uint(value) rp_as_uint_at(RP_HERE, value)
#define rp_as_number(value) rp_as_number_at(RP_HERE, value)
#define rp_as_string(value) rp_as_string_at(RP_HERE, value)

// New values. Text is copied, and NULL text is null. So is a number that is not finite.
rp_json *rp_null(void);
rp_json *rp_bool(bool value);
rp_json *rp_int(int64_t value);
rp_json *rp_uint(uint64_t value);
rp_json *rp_number(double value);
rp_json *rp_string(const char *text);
rp_json *rp_list(void);
rp_json *rp_object(void);

// Adds an item, or sets a key. Each returns its first argument.
rp_json *rp_push(rp_json *list, const rp_json *item);
rp_json *rp_put(rp_json *object, const char *key, const rp_json *value);

typedef struct {
    const char *key;
    const rp_json *value;
} rp_member;

// rp_list_of(rp_int(1), rp_string("two"))
#define rp_list_of(...) rp_list_from(RP_COUNTED(const rp_json *, __VA_ARGS__))

// rp_object_of({"x", rp_int(1)}, {"name", rp_string("two")})
#define rp_object_of(...) rp_object_from(RP_COUNTED(rp_member, __VA_ARGS__))

rp_json *rp_list_from(const rp_json *const *items, size_t count);
rp_json *rp_object_from(const rp_member *members, size_t count);

// Reads JSON text. NULL if it is not JSON, or is nested more than 1,000 deep. Numbers keep all
// their digits, the last of equal keys wins, and half a surrogate pair becomes U+FFFD.
rp_json *rp_parse(const char *text);

// Writes JSON text.
char *rp_dump(const rp_json *value);

// A string as it is, and anything else as JSON text.
const char *rp_show(const rp_json *value);

// For the macros.
#define RP_COUNTED(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
bool rp_as_bool_at(const char *place, const rp_json *value);
int64_t rp_as_int_at(const char *place, const rp_json *value);
uint64_t rp_as_uint_at(const char *place, const rp_json *value);
double rp_as_number_at(const char *place, const rp_json *value);
const char *rp_as_string_at(const char *place, const rp_json *value);

#endif
