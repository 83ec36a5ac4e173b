-- Prints a line, and then waits for input inside a coroutine.
local function listen()
  print("ready")
  io.stdout:flush()
  local line = io.read()
  return line
end

local function serve()
  local line = coroutine.wrap(listen)()
  return line
end

serve()
