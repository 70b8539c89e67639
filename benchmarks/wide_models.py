"""Apart from the workflows, so that only their row pays for importing pydantic."""

from pydantic import BaseModel


class Customer(BaseModel):
    name: str
    is_new: bool = False


class Order(BaseModel):
    id: int
    customer: Customer
    prices: list[float]
