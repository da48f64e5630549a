-- For wrk: each case that has been made is scored next, and otherwise another is made.
local unscored, count, prefix = {}, 0, os.time() .. "-"
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Prefer"] = "wait=30"

function request()
  local id = table.remove(unscored)
  if id then return wrk.format(nil, "/v1/cases/" .. id .. "/predictions", nil, "{}") end
  count = count + 1
  local body = '{"case_id":"%s%d","cancer_type":"NSCLC","clinical":{"pdl1_tps":%d,"tmb":%d,"albumin_g_dl":3.%d,"nlr":%d}}'
  return wrk.format(nil, "/v1/cases", nil, body:format(prefix, count, count % 101, count % 29, count % 10, 1 + count % 7))
end

function response(status, _, body)
  assert(status == 201, body)
  if not body:find('"status":"succeeded"', 1, true) then table.insert(unscored, body:match('"id":"([^"]+)"')) end
end

function done(summary, latency)
  local seconds = summary.duration / 1e6
  print(summary.requests / 2 / seconds, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3)
end
