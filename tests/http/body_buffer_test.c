/* Buffer allocation for a body with a Content-Length. */
#include "base/check.h"
#include "base/memory/block.h"
#include "http/h1.h"

enum { CONTENT_LENGTH = 1 << 20 };

static size_t get_capacity_after(size_t received_size) {
    static const char bytes[OW_BLOCK_SMALL];
    ow_body_buffer buffer = {.content_length = CONTENT_LENGTH};
    assert_int_equal(ow_body_buffer_add(&buffer, (ow_str){bytes, received_size}, CONTENT_LENGTH),
                     OW_OK);
    size_t capacity = buffer.bytes.cap;
    ow_body_buffer_free(&buffer);
    return capacity;
}

static void content_length_alone_reserves_no_memory(void **) {
    assert_true(get_capacity_after(OW_BLOCK_SMALL) <= 2 * OW_BLOCK_SMALL);
}

static void a_body_past_the_small_block_size_moves_to_a_cached_block(void **) {
    if (OW_ASAN)
        skip(); /* no block is cached */
    size_t size = CONTENT_LENGTH + 1;
    ow_blocks_enable_cache(true);
    void *block = ow_block_alloc(&size);
    ow_block_release(block, size);
    assert_true(get_capacity_after(OW_BLOCK_SMALL - 1) < CONTENT_LENGTH);
    assert_int_equal(get_capacity_after(OW_BLOCK_SMALL), size);
    ow_blocks_enable_cache(false);
}

static void a_sized_body_is_read_in_place_and_no_further_than_its_end(void **) {
    enum { FIRST_READ_SIZE = 16000, BODY_SIZE = 100000 };
    static char loop_buffer[OW_BLOCK_SMALL];
    const ow_mutable_span default_span = {loop_buffer, sizeof loop_buffer};
    ow_body_buffer buffer = {.content_length = BODY_SIZE};
    ow_h1_reader reader = {.state = OW_H1_IN_SIZED_BODY, .remaining = BODY_SIZE};
    assert_ptr_equal(ow_h1_get_read_buffer(&reader, &buffer, default_span).data, loop_buffer);

    memset(loop_buffer, 'a', FIRST_READ_SIZE);
    assert_int_equal(ow_body_buffer_add(&buffer, (ow_str){loop_buffer, FIRST_READ_SIZE}, BODY_SIZE),
                     OW_OK);
    reader.remaining -= FIRST_READ_SIZE;
    ow_mutable_span span = ow_h1_get_read_buffer(&reader, &buffer, default_span);
    assert_ptr_equal(span.data, buffer.bytes.data + FIRST_READ_SIZE);
    assert_int_equal(span.size, BODY_SIZE - FIRST_READ_SIZE);

    memset(span.data, 'b', span.size);
    assert_int_equal(ow_body_buffer_add(&buffer, (ow_str){span.data, span.size}, BODY_SIZE), OW_OK);
    assert_int_equal(buffer.bytes.len, BODY_SIZE);
    assert_memory_equal(buffer.bytes.data + FIRST_READ_SIZE - 1, "ab", 2);
    ow_body_buffer_free(&buffer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(content_length_alone_reserves_no_memory),
        cmocka_unit_test(a_body_past_the_small_block_size_moves_to_a_cached_block),
        cmocka_unit_test(a_sized_body_is_read_in_place_and_no_further_than_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
