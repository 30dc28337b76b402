-- wrk script. Arguments: pipeline depth, a file, and "strict" to look at every status.
-- The file has eight bytes and then the request. Requests are counted in those bytes, mapped into
-- memory, so that the harness can time a window in mid-run, clear of connecting and disconnecting.
-- It prints the totals as JSON.
local ffi = require "ffi"
ffi.cdef [[
    int open(const char *path, int flags, ...);
    uint64_t *mmap(void *at, size_t size, int protection, int flags, int fd, long offset);
]]
local O_RDWR, PROT_READ_WRITE, MAP_SHARED = 2, 3, 1

local threads = {}
not_200 = 0

function setup(thread)
    table.insert(threads, thread)
end

function init(args)
    local depth = tonumber(args[1])
    local batch = string.rep(io.open(args[2], "rb"):read("*a"):sub(9), depth)
    local counter = ffi.C.mmap(nil, 8, PROT_READ_WRITE, MAP_SHARED, ffi.C.open(args[2], O_RDWR), 0)
    local sent = 0
    request = function()
        sent = sent + depth
        counter[0] = sent
        return batch
    end
    -- wrk itself counts only statuses from 400 up. Seeing the others makes it build a table of
    -- each response's headers, which lightens the load.
    if args[3] == "strict" then
        response = function(status)
            if status ~= 200 and status < 400 then not_200 = not_200 + 1 end
        end
    end
end

function done(summary, latency)
    local e = summary.errors
    local statuses = e.status
    for _, thread in ipairs(threads) do statuses = statuses + thread:get("not_200") end
    print(string.format('{"not_200":%d,"socket_errors":%d,"p99_us":%d}',
        statuses, e.connect + e.read + e.write + e.timeout, latency:percentile(99)))
end
