-- Runs each part for as long as its weight says, by the CPU clock. The parts add up to 10.
local unit = tonumber(arg[1] or 0.1)
local Account = {}

local function arithmetic(rounds)
  local x = 0
  for i = 1, rounds do
    x = (x * 31 + i) & 0xffff ~ (x >> 3) + (x << 2) - i * 7
  end
  return x
end

function Account:deposit()
  arithmetic(20000)
end

local sorted = function()
  local items = {}
  for i = 1, 500 do items[i] = i * 7919 % 503 end
  table.sort(items, function(a, b) return a < b end)
end

local function produce()
  while true do
    arithmetic(20000)
    coroutine.yield()
  end
end

local producer = coroutine.create(produce)
local function relay()
  while true do
    coroutine.resume(producer)
    coroutine.yield()
  end
end

local text = ("ab"):rep(2000)
local parts = {
  matching = function() text:gsub("a+b", "%0") end,
}

local function spend(weight, action)
  local stop = os.clock() + weight * unit
  while os.clock() < stop do action() end
end

spend(4, Account.deposit)
spend(3, coroutine.wrap(relay))
spend(2, sorted)
spend(1, parts.matching)
