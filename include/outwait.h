/* Outwait: a C framework for I/O-bound web services. This header includes the entire public API.
 *
 * Three rules apply to every function, unless its comment says otherwise:
 * - Call it on an event loop: from a handler, a task or a hook.
 * - Its result is owned by the current scope, and is never freed manually.
 * - It does not suspend. */
#ifndef OUTWAIT_H
#define OUTWAIT_H

#include <outwait/app.h>
#include <outwait/blocking.h>
#include <outwait/cache.h>
#include <outwait/callback.h>
#include <outwait/client.h>
#include <outwait/cors.h>
#include <outwait/descriptor.h>
#include <outwait/disk.h>
#include <outwait/files.h>
#include <outwait/filter.h>
#include <outwait/future.h>
#include <outwait/health.h>
#include <outwait/json.h>
#include <outwait/log.h>
#include <outwait/model.h>
#include <outwait/page.h>
#include <outwait/pair.h>
#include <outwait/password.h>
#include <outwait/peer.h>
#include <outwait/promise.h>
#include <outwait/redis.h>
#include <outwait/request.h>
#include <outwait/response.h>
#include <outwait/route.h>
#include <outwait/scope.h>
#include <outwait/session.h>
#include <outwait/soap.h>
#include <outwait/sql.h>
#include <outwait/status.h>
#include <outwait/stream.h>
#include <outwait/sync.h>
#include <outwait/task.h>
#include <outwait/testing.h>
#include <outwait/types.h>
#include <outwait/upload.h>
#include <outwait/version.h>
#include <outwait/view.h>
#include <outwait/websocket.h>
#include <outwait/xml.h>

#endif
