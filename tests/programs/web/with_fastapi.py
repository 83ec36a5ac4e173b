import fastapi
import views
from fastapi.responses import PlainTextResponse, StreamingResponse

app = fastapi.FastAPI(default_response_class=PlainTextResponse)
shop = fastapi.APIRouter()
mounted = fastapi.FastAPI(default_response_class=PlainTextResponse)


@app.middleware("http")
async def pass_on(request, call_next):
    return await call_next(request)


@shop.get("/items/{name}")
def item(name):
    return views.query()


@mounted.get("/fetch")
async def fetch(tasks: fastapi.BackgroundTasks):
    tasks.add_task(views.query)
    return await views.fetch()


app.include_router(shop, prefix="/shop")
app.mount("/users/{user}", mounted)
app.get("/pool")(views.compute_in_pool)
app.get("/stream")(lambda: StreamingResponse(views.stream()))
app.get("/fail")(views.fail)
