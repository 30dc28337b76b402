/* A stream writer's operations on the topics that it subscribes to. */
#pragma once

struct ow_stream_writer;

/* Writes undelivered messages for as long as `writer` is writable. */
void ow_topics_deliver_pending(struct ow_stream_writer *writer);

void ow_topics_unsubscribe_all(struct ow_stream_writer *writer);
