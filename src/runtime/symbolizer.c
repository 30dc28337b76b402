/* Reads symbols and DWARF through libdw. */
#include "runtime/symbolizer.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

constexpr size_t MAX_NAME_LENGTH = 120;
constexpr size_t MAX_FRAME_LENGTH = 2 * MAX_NAME_LENGTH + 32;

/* One address, which maps to several frames where functions were inlined. */
typedef struct {
    ow_buf *text;
    Dwarf_Die *unit;
    Dwarf_Addr address; /* relative to its module */
    const char *file;   /* of the next frame to be added; NULL if it is not known */
    int line;
} frame_cursor;

static void add_name(ow_buf *text, const char *name) {
    ow_buf_add(text, (ow_str){name, OW_MIN(strlen(name), MAX_NAME_LENGTH)});
}

/* Keeps the file name and the last directory. */
static const char *shorten_path(const char *path) {
    const char *last = strrchr(path, '/');
    const char *before = last ? memrchr(path, '/', (size_t)(last - path)) : NULL;
    return before ? before + 1 : path;
}

/* Frames that do not fit are dropped, so that the buffer never grows. */
static void add_frame(const frame_cursor *cursor, const char *function) {
    ow_buf *text = cursor->text;
    if (text->cap - text->len <= MAX_FRAME_LENGTH)
        return;
    if (text->len)
        ow_buf_add(text, OW_STR(" < "));
    add_name(text, function ? function : "?");
    if (cursor->file) {
        ow_buf_add(text, OW_STR(" ("));
        add_name(text, shorten_path(cursor->file));
        ow_buf_printf(text, ":%d)", cursor->line);
    }
}

static void move_to_call_site(frame_cursor *cursor, Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word file_index, line;
    Dwarf_Files *files;
    cursor->file = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file_index) ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(cursor->unit, &files, NULL))
        return;
    cursor->file = dwarf_filesrc(files, file_index, NULL, NULL);
    cursor->line = (int)line;
}

/* Adds the functions under `parent` that contain the address, innermost first. True once it has
 * added the one that was not inlined. dwarf_getscopes would stop at the first that was. */
static bool add_functions(frame_cursor *cursor, Dwarf_Die *parent) {
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag != DW_TAG_namespace && dwarf_haspc(&child, cursor->address) <= 0)
            continue;
        if (add_functions(cursor, &child))
            return true;
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            add_frame(cursor, dwarf_diename(&child));
            move_to_call_site(cursor, &child);
            return tag == DW_TAG_subprogram;
        }
    }
    return false;
}

/* The units are searched in turn, since clang writes no .debug_aranges for libdw's own lookup. */
static void add_address(ow_buf *text, Dwfl *session, Dwarf_Addr address) {
    Dwfl_Module *module = dwfl_addrmodule(session, address);
    frame_cursor cursor = {text};
    Dwarf_Addr bias;
    while ((cursor.unit = dwfl_module_nextcu(module, cursor.unit, &bias))) {
        cursor.address = address - bias;
        if (dwarf_haspc(cursor.unit, cursor.address) <= 0)
            continue;
        Dwarf_Line *line = dwarf_getsrc_die(cursor.unit, cursor.address);
        if (dwarf_lineno(line, &cursor.line) == 0)
            cursor.file = dwarf_linesrc(line, NULL, NULL);
        if (add_functions(&cursor, cursor.unit))
            return;
        break;
    }
    add_frame(&cursor, dwfl_module_addrname(module, address));
}

/* A deployment may have replaced the executable's file, but /proc still opens the one that runs. */
static int open_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       char **file_name, Elf **elf) {
    char executable[PATH_MAX] = "";
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) > 0 &&
        strcmp(name, executable) == 0)
        return open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    return dwfl_linux_proc_find_elf(module, data, name, base, file_name, elf);
}

ow_str ow_symbolize_with_maps(ow_backtrace *trace, int maps_fd) {
    /* dwfl_standard_find_debuginfo would also download from the servers in DEBUGINFOD_URLS. */
    static const Dwfl_Callbacks callbacks = {.find_elf = open_module,
                                             .find_debuginfo = dwfl_build_id_find_debuginfo};
    ow_buf text = OW_BUF_FROM_ARRAY(trace->text);
    FILE *maps = fdopen(maps_fd, "r");
    if (!maps) {
        close(maps_fd);
        return ow_buf_as_str(&text);
    }
    Dwfl *session = dwfl_begin(&callbacks);
    if (session && dwfl_linux_proc_maps_report(session, maps) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0)
        for (size_t i = 0; i < trace->count; i++)
            add_address(&text, session, trace->frames[i]);
    dwfl_end(session);
    (void)fclose(maps);
    return ow_buf_as_str(&text);
}

ow_str ow_symbolize(ow_backtrace *trace) {
    return ow_symbolize_with_maps(trace, open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
}
