-- Posts its one argument as JSON, and ends with a line of totals.
function init(arguments)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = arguments[1]
end

function done(summary)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  local totals = '{"requests": %d, "microseconds": %d, "errors": %d}'
  print(totals:format(summary.requests, summary.duration, errors))
end
