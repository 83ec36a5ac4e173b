-- Makes frames and functions come and go as fast as it can. Each line lists what it may call.
local function leaf(x) return x end
local function nothing() end
local function spread(...) return select("#", ...) end --> select
local function tail(x) return leaf(x) end
local function fail() error({}) end --> error
local function guarded() pcall(fail) end --> pcall
local function deep(n) if n > 0 then deep(n - 1) end end --> deep
local function produce() while true do leaf(1) coroutine.yield() end end --> leaf coroutine.yield
local function index() return nothing() end
local object = setmetatable({}, {__index = index}) --> setmetatable
local producer = coroutine.wrap(produce) --> coroutine.wrap
local function left(i)
  leaf(i) --> leaf
  spread(i, leaf, nothing) --> spread select
  math.floor(i + 0.5) --> math.floor
  guarded() --> guarded
  pairs(arg) --> pairs
  assert(print) --> assert
end
local function right(i)
  nothing() --> nothing
  tail(i) --> tail leaf
  producer() --> coroutine.wrap
  local _ = object.missing --> index nothing
end
local function fresh()
  coroutine.wrap(deep)(60) --> coroutine.wrap
end
local stop = os.clock() + tonumber(arg[1]) --> os.clock tonumber
while os.clock() < stop do --> os.clock
  for i = 1, 200 do
    left(i) --> left
    right(i) --> right
  end
  fresh() --> fresh
end
