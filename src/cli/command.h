/* Commands describe themselves as data, from which come parsing, help, the manual and completion.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

enum { VP_EXIT_FAILURE = 1, VP_EXIT_USAGE = 2 };

/* Lists of options and of examples end with a zeroed item. */
typedef struct {
    const char *name;  /* without its dashes */
    char letter;       /* 0 if it has no short form */
    const char *value; /* such as "FILE"; NULL if it takes none */
    const char *help;
} vp_option;

typedef struct {
    const char *command, *purpose;
} vp_example;

typedef struct vp_command vp_command;

typedef struct {
    const vp_option *option;
    const char *value; /* "" if it takes none */
} vp_given_option;

typedef struct {
    const vp_command *command;
    VP_ARRAY(vp_given_option) options; /* in the order given */
    char **operands;                   /* followed by NULL */
    size_t operand_count;
    bool dashes_first; /* "--" came before any operand */
} vp_arguments;

enum { VP_OPTION_LISTS = 5 };

struct vp_command {
    const char *name;
    const char *operands;                      /* such as "FILE..." */
    const char *summary;                       /* a few words, without a capital or a full stop */
    const char *description;                   /* a paragraph; may be NULL */
    const vp_option *options[VP_OPTION_LISTS]; /* its own list, then shared ones */
    const vp_example *examples;
    bool operands_end_options; /* what follows the first operand belongs to another program */
    int (*run)(const vp_arguments *arguments); /* gives the exit status */
};

/* Ends with NULL. */
extern const vp_command *const vp_commands[];
/* -h and --help, which every command has. */
extern const vp_option vp_help_options[];

/* `words` follow the command's name, end with NULL, and are reordered. */
bool vp_parse_arguments(const vp_command *command, char **words, vp_arguments *arguments,
                        vp_error *error);

/* The last value given; "" for a given option that takes none; NULL if it was not given. */
const char *vp_option_value(const vp_arguments *arguments, const char *name);
/* Leaves `*number` alone if the option was not given. False if it is no number in the range. */
bool vp_option_number(const vp_arguments *arguments, const char *name, double lowest,
                      double highest, double *number, vp_error *error);

/* The command's help, or with NULL the list of commands. */
void vp_add_help(vp_buffer *text, const vp_command *command, size_t width);

/* Prints "vmprof: " and the message as one line, safe for a terminal. Gives VP_EXIT_FAILURE. */
int vp_complain(const vp_error *error);
/* Likewise, for what is no failure of ours. */
void vp_remark(const char *format, ...) VP_PRINTF(1, 2);
/* Likewise, and points to the command's help. Gives VP_EXIT_USAGE. */
int vp_complain_of_usage(const vp_command *command, const char *format, ...) VP_PRINTF(2, 3);
/* Writes the text to the standard output and frees it. Gives the exit status. */
int vp_print(vp_buffer *text);

/* From now on, work that takes over a second shows a bar, if standard error is a terminal. */
void vp_show_progress(void);
/* Wipes the bar. vp_print() and the complaints do so themselves. */
void vp_clear_progress(void);
