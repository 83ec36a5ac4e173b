import fastapi
import shop

app = fastapi.FastAPI()


@app.get("/cart/{user}")
async def show_cart(user: int) -> dict[str, object]:
    return shop.cart(user)
