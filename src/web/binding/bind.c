/* Finding each field's input: the route, or else the body, or else the query. A field that is left
 * blank in a form counts as not sent. */
#include "web/binding/bind.h"

#include "web/pipeline/request.h"
#include "web/routing/router.h"

typedef struct {
    ow_request *req;
    ow_arena *arena;
    ow_entry params[OW_MAX_PARAMS];
    ow_entries route, form, query;
    const ow_json *object;
} input_sources;

/* One field, as it is being bound. */
typedef struct {
    const ow_binding *binding;
    ow_str name;
    void *member;
    ow_arena *arena;
    ow_buf error;
} field_binder;

/* All three kinds of list are laid out alike, and their items are all eight bytes. */
typedef struct {
    void *items;
    size_t count;
} any_list;
enum { ITEM_SIZE = 8 };
static_assert(sizeof(char *) == ITEM_SIZE && sizeof(double) == ITEM_SIZE, "items are of one size");

/* Allocates `count` items for a list member. On failure sets `self->error` and returns NULL. */
static char *start_list(field_binder *self, size_t count) {
    if (self->binding->max_items && count > self->binding->max_items) {
        ow_buf_printf(&self->error, "must have at most %zu items", self->binding->max_items);
        return NULL;
    }
    any_list list = {ow_arena_alloc(self->arena, count * ITEM_SIZE), count};
    self->error.failed |= !list.items;
    if (list.items)
        memcpy(self->member, &list, sizeof list);
    return list.items;
}

/* So that "must have at most 5 characters" is not read as being about the whole list. */
static void mark_item_error(field_binder *self) {
    if (ow_binding_is_list(self->binding) && self->error.len)
        ow_buf_add(&self->error, OW_STR(" in each item"));
}

/* Libraries write a list's name as `tags[]` or `tags[0]`. */
static ow_str strip_index(ow_str name) {
    if (!name.len || name.data[name.len - 1] != ']')
        return name;
    size_t end = name.len - 1;
    while (end && ow_is_one_of(name.data[end - 1], "0123456789"))
        end--;
    return end && name.data[end - 1] == '[' ? (ow_str){name.data, end - 1} : name;
}

bool ow_binding_has_name(const ow_binding *binding, ow_str name) {
    ow_str binding_name = ow_str_of(ow_binding_get_name(binding));
    return ow_str_equal_nocase(name, binding_name) ||
           (ow_binding_is_list(binding) && ow_str_equal_nocase(strip_index(name), binding_name));
}

static bool matches_field(const field_binder *self, const ow_entry *entry) {
    return ow_binding_has_name(self->binding, entry->name) && ow_bind_trim(entry->value).len;
}

/* Each of these returns whether its source has the field. */

static bool bind_entries(field_binder *self, ow_entries entries) {
    size_t count = 0;
    for (size_t i = 0; i < entries.count; i++)
        count += matches_field(self, &entries.items[i]);
    if (!count)
        return false;
    bool is_list = ow_binding_is_list(self->binding);
    char *destination = is_list ? start_list(self, count) : self->member;
    for (size_t i = 0; destination && i < entries.count; i++) {
        if (!matches_field(self, &entries.items[i]))
            continue;
        if (!ow_bind_text(self->binding, entries.items[i].value, destination, &self->error) ||
            (!is_list && self->binding->type != OW_BIND_BOOL))
            break;
        destination += is_list ? ITEM_SIZE : 0;
    }
    if (destination)
        mark_item_error(self);
    return true;
}

/* A blank route parameter is still bound, so that an action need not handle NULL for a path
 * segment. */
static bool bind_param(field_binder *self, const ow_entry *param) {
    const ow_binding *binding = self->binding;
    if (bind_entries(self, (ow_entries){param, 1}))
        return true;
    if (binding->required || binding->fallback || ow_binding_is_list(binding))
        return false;
    (void)ow_bind_text(binding, param->value, self->member, &self->error);
    return true;
}

static ow_json *find_member(const ow_json *object, ow_str name) {
    ow_json *found = ow_json_get(object, name.data);
    for (size_t i = ow_json_count(object); !found && i--;)
        if (ow_str_equal_nocase(ow_json_key_at(object, i), name))
            return ow_json_at(object, i);
    return found;
}

static bool bind_json_member(field_binder *self, const ow_json *object) {
    const ow_binding *binding = self->binding;
    ow_json *value = object ? find_member(object, self->name) : NULL;
    ow_json_type type = ow_json_type_of(value);
    if (!value ||
        (binding->required && type == OW_JSON_STRING && !ow_bind_trim(ow_json_to_str(value)).len))
        return false;
    if (!ow_binding_is_list(binding)) {
        (void)ow_bind_json(binding, value, self->member, &self->error);
        return true;
    }
    if (type != OW_JSON_ARRAY) {
        ow_buf_add(&self->error, OW_STR("must be an array"));
        return true;
    }
    size_t count = ow_json_count(value);
    char *items = start_list(self, count);
    for (size_t i = 0; items && i < count; i++)
        if (!ow_bind_json(binding, ow_json_at(value, i), items + i * ITEM_SIZE, &self->error))
            break;
    if (items)
        mark_item_error(self);
    return count || !binding->required;
}

static bool bind_from_inputs(field_binder *self, const input_sources *inputs) {
    ow_bind_source source = self->binding->from;
    /* even a blank parameter cannot be overridden */
    for (size_t i = 0; i < inputs->route.count; i++)
        if (ow_str_equal_nocase(inputs->params[i].name, self->name))
            return bind_param(self, &inputs->params[i]);
    if (source != OW_FROM_QUERY &&
        (bind_entries(self, inputs->form) || bind_json_member(self, inputs->object)))
        return true;
    return source != OW_FROM_BODY && bind_entries(self, inputs->query);
}

static bool is_json(ow_str type) {
    return ow_str_equal_nocase(type, OW_STR("application/json")) ||
           (type.len > strlen("+json") && ow_str_ends_with_nocase(type, OW_STR("+json")));
}

/* curl and jQuery label any body as a form by default. JSON would bind as no fields. */
static bool is_mislabeled_json(ow_entries form) {
    ow_str first = form.count ? ow_bind_trim(form.items[0].name) : OW_STR("");
    return first.len && first.data[0] == '{';
}

static bool needs_body(const ow_model *model, const input_sources *inputs) {
    for (const ow_binding *binding = model->bindings; binding < model->bindings + model->count;
         binding++)
        if (binding->from != OW_FROM_QUERY &&
            !ow_headers_find(inputs->route, ow_binding_get_name(binding)))
            return true;
    return false;
}

static ow_status collect_inputs(input_sources *inputs, const ow_model *model) {
    ow_request *req = inputs->req;
    const ow_route_entry *route = req->action->route;
    for (size_t i = 0; i < route->param_count; i++)
        inputs->params[i] = (ow_entry){ow_str_of(route->param_names[i]), req->params[i]};
    inputs->route = (ow_entries){inputs->params, route->param_count};
    inputs->query = ow_all_query(req);
    if (!req->exchange.request.body.len || !needs_body(model, inputs))
        return ow_current.scope->cancelled;

    if (ow_request_has_form(req)) {
        inputs->form = ow_all_form(req);
        if (is_mislabeled_json(inputs->form))
            return ow_reject(req, 415, "a JSON body needs Content-Type: application/json");
    } else if (!is_json(ow_request_get_media_type(req))) {
        return ow_reject(req, 415, "the body must be a form or JSON, with its Content-Type");
    } else if (ow_json_type_of(inputs->object = ow_body_json(req)) != OW_JSON_OBJECT) {
        return ow_reject(req, 400, "the body must be a JSON object");
    }
    return ow_current.scope->cancelled;
}

static ow_status bind_field(const input_sources *inputs, const ow_binding *binding,
                            ow_bound_model *bound, bool *provided) {
    field_binder self = {binding, ow_str_of(ow_binding_get_name(binding)),
                         (char *)bound->value + binding->offset, inputs->arena};
    *provided = bind_from_inputs(&self, inputs);
    if (!*provided && binding->required)
        ow_buf_add(&self.error, OW_STR("is required"));
    else if (!*provided && binding->fallback)
        (void)ow_bind_text(binding, ow_str_of(binding->fallback), self.member, &self.error);
    if (!self.error.len && !self.error.failed)
        return OW_OK;

    memset(self.member, 0, binding->size);
    ow_entry error = {self.name, ow_buf_finish(&self.error, inputs->arena)};
    ((ow_entry *)bound->errors.items)[bound->errors.count++] = error;
    return error.value.data ? OW_OK : OW_NO_MEMORY;
}

/* Sets `req->bound_model`. Invalid fields go in its `errors`, and do not fail the request. */
static ow_status bind_fields(ow_request *req, const ow_model *model) {
    input_sources inputs = {.req = req, .arena = ow_request_get_arena(req)};
    OW_TRY(collect_inputs(&inputs, model));
    ow_bound_model *bound =
        ow_arena_alloc(inputs.arena, sizeof *bound + model->count * sizeof(bool));
    ow_entry *errors = ow_arena_alloc(inputs.arena, model->count * sizeof *errors);
    void *value = ow_arena_alloc_aligned(inputs.arena, model->size);
    if (!bound || !errors || !value)
        return OW_NO_MEMORY;
    *bound = (ow_bound_model){value, {errors, 0}};
    for (size_t i = 0; i < model->count; i++)
        OW_TRY(bind_field(&inputs, &model->bindings[i], bound, &bound->provided[i]));
    req->bound_model = bound;
    return OW_OK;
}

ow_status ow_bind_model(ow_request *req) {
    OW_TRY(bind_fields(req, req->action->model));
    ow_entries errors = req->bound_model->errors;
    if (!errors.count || req->action->page) /* a page shows them itself */
        return OW_OK;
    req->bound_model = NULL;
    return ow_request_reject_input(
        req, errors, errors.count == 1 ? "a field is not valid" : "some fields are not valid");
}
