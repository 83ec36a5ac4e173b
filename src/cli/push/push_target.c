#include "cli/push/push_target.h"

#include <stdio.h>
#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "cli/push/limits.h"
#include "platform/environment.h"

#define CREDENTIALS_VARIABLE "VMPROF_PUSH_CREDENTIALS"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define WORD LETTERS "0123456789."

const vp_option vp_push_options[] = {
    {"service", 0, "NAME", "the service that the server files the profiles under"},
    {"tag", 0, "KEY=VALUE", "a label for all that is pushed, such as region=eu; may be repeated"},
    {"tenant", 0, "ID", "the tenant, on a server that has several"},
    {"credentials", 0, "FILE",
     "holds 'USER:PASSWORD' or 'Bearer TOKEN'; otherwise $" CREDENTIALS_VARIABLE " may"},
    {"ca-file", 0, "FILE", "trust the certificates in this file"},
    {0},
};

static bool is_made_of(const char *text, const char *allowed) {
    return *text && !text[strspn(text, allowed)];
}

static bool is_printable(const char *text) {
    vp_buffer shown = {0};
    vp_add_printable(&shown, text);
    bool same = !strcmp(text, vp_buffer_text(&shown));
    vp_buffer_free(&shown);
    return same;
}

/* The server reads service{key=value,...}, and knows no way to escape those marks. */
static bool add_series(const vp_arguments *arguments, vp_push_target *self, vp_error *error) {
    vp_buffer *url = &self->url;
    const char *service = vp_option_value(arguments, "service"), *separator = "";
    if (!service)
        return vp_fail(error, "pushing needs a name for the service: --service NAME");
    if (!is_made_of(service, WORD "-/"))
        return vp_fail(error, "--service takes letters, digits and _ . - /, not '%s'", service);
    vp_add_url_encoded(url, service);
    vp_add_url_encoded(url, "{");
    for (size_t i = 0; i < arguments->options.count; i++) {
        const char *tag = arguments->options.items[i].value, *rest = tag + strspn(tag, WORD);
        if (strcmp(arguments->options.items[i].option->name, "tag") != 0)
            continue;
        if (!strspn(tag, LETTERS) || vp_starts_with(tag, "__") || *rest != '=' || !rest[1] ||
            strpbrk(rest + 1, "{},=") || !is_printable(tag))
            return vp_fail(error,
                           "--tag takes KEY=VALUE, a word and a text without { } , or =, not '%s'",
                           tag);
        if (++self->tags > VP_PUSH_MOST_LABELS)
            return vp_fail(error, "the server has room for %d tags", VP_PUSH_MOST_LABELS);
        vp_add_url_encoded(url, separator);
        vp_add_url_encoded(url, tag);
        separator = ",";
    }
    vp_add_url_encoded(url, "}");
    return true;
}

/* The file may be a pipe, so it is read once and its size is not asked. */
static bool read_credentials(const char *path, vp_buffer *secret, vp_error *error) {
    char line[16384] = "";
    FILE *file = fopen(path, "rb");
    bool ok = file && (fgets(line, sizeof line, file) || !ferror(file));
    if (!ok)
        vp_fail_system(error, "cannot read the file given as --credentials");
    if (file)
        fclose(file);
    const char *start = line + (vp_starts_with(line, "\xef\xbb\xbf") ? 3 : 0);
    secret->size = 0;
    vp_buffer_add(secret, start, strcspn(start, "\r\n"));
    return ok;
}

static bool find_credentials(const vp_arguments *arguments, vp_buffer *secret, vp_error *error) {
    const char *path = vp_option_value(arguments, "credentials");
    vp_take_from_environment(CREDENTIALS_VARIABLE, secret);
    if (path && !read_credentials(path, secret, error))
        return false;
    const char *text = vp_buffer_text(secret);
    bool well_formed = is_printable(text) && (strchr(text, ':') || vp_starts_with(text, "Bearer "));
    return well_formed || (!path && !secret->size && !secret->failed) ||
           vp_fail(error, "credentials must be one line: 'USER:PASSWORD' or 'Bearer TOKEN'");
}

bool vp_push_target_open(const vp_arguments *arguments, const char *address, vp_push_target *self,
                         vp_error *error) {
    *self = (vp_push_target){0};
    const char *tenant = vp_option_value(arguments, "tenant");
    bool local;
    if (!find_credentials(arguments, &self->secret, error) ||
        !vp_check_address(address, self->secret.size > 0, &local, error))
        return false;
    if (tenant && !is_made_of(tenant, WORD "-"))
        return vp_fail(error, "--tenant takes letters, digits and _ . -, not '%s'", tenant);
    vp_buffer_add_text(&self->url, address);
    self->url.size -= vp_ends_with(vp_buffer_text(&self->url), "/");
    if (!vp_ends_with(vp_buffer_text(&self->url), "/ingest"))
        vp_buffer_add_text(&self->url, "/ingest");
    vp_buffer_add_text(&self->url, "?format=pprof&spyName=vmprof&name=");
    if (!add_series(arguments, self, error))
        return false;
    vp_buffer header = {0};
    vp_buffer_printf(&header, "X-Scope-OrgID: %s", tenant ? tenant : "");
    vp_http_settings settings = {
        .authorization = self->secret.size ? vp_buffer_text(&self->secret) : NULL,
        .header = tenant ? vp_buffer_text(&header) : NULL,
        .ca_file = vp_option_value(arguments, "ca-file"),
        .bypass_proxy = local,
    };
    if (self->url.failed || header.failed)
        vp_fail_memory(error);
    else
        self->http = vp_http_new(&settings, error);
    vp_buffer_free(&header);
    return self->http;
}

void vp_push_target_free(vp_push_target *self) {
    vp_http_free(self->http);
    vp_buffer_free(&self->url);
    vp_buffer_free(&self->secret);
}
