// Readers of each kind of value in a configuration file. None shows text that may be a secret.
#pragma once

#include "symd/config.h"

typedef enum status config_value_reader(struct config *config, const char *text, struct error *err,
                                        void *target);

// Into a const char *.
config_value_reader config_value_text;
config_value_reader config_value_address;
config_value_reader config_value_path; // Absolute, or relative to the configuration file.
config_value_reader config_value_symbol_path;
config_value_reader config_value_proxy;
config_value_reader config_value_user;

config_value_reader config_value_flag;     // bool
config_value_reader config_value_duration; // int64_t
config_value_reader config_value_timeout;  // int64_t, above zero
config_value_reader config_value_count;    // uint64_t
config_value_reader config_value_size;     // uint64_t

// These add to a list: a const struct rule *.
config_value_reader config_value_root;
config_value_reader config_value_patterns;
