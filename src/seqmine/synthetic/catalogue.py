"""What the generated shop sells."""

from typing import NamedTuple

from seqmine.synthetic.draws import falling


class Product(NamedTuple):
    name: str
    price: float
    weight: float  # how much it matters to the shop, for `weighted`
    popularity: float  # how often it lands in a basket by chance


# Most popular first.
_GROCERIES = {
    "Milk": 1.15, "Bread": 1.45, "Bananas": 0.95, "Eggs": 2.35, "Apples": 1.85, "Cheddar": 3.25,
    "Tomatoes": 1.35, "Butter": 2.15, "Pasta": 0.89, "Potatoes": 1.49, "Yoghurt": 1.25,
    "Chicken": 4.95, "Onions": 0.79, "Rice": 1.65, "Orange juice": 2.19, "Carrots": 0.65,
    "Tea": 2.49, "Chocolate": 1.75, "Cereal": 2.85, "Crisps": 1.55, "Lettuce": 0.85,
    "Salmon": 5.75, "Peppers": 1.69, "Ham": 2.65, "Biscuits": 1.19, "Mushrooms": 1.29,
    "Olive oil": 6.45, "Lemons": 0.99, "Frozen peas": 1.39, "Soup": 1.59, "Grapes": 2.25,
    "Kitchen roll": 2.45, "Honey": 3.45, "Spinach": 1.45, "Ice cream": 3.75, "Jam": 1.95,
    "Dish soap": 1.35, "Avocados": 1.89, "Toothpaste": 2.05, "Red wine": 8.50, "Tofu": 2.29,
    "Peanut butter": 2.55, "Shampoo": 3.15, "Lentils": 1.09, "Sparkling water": 0.75,
    "Bin bags": 2.75, "Mustard": 1.05, "Batteries": 4.25, "Almonds": 3.35, "Candles": 3.95,
}  # fmt: skip

# These make up the planted patterns. They sell by chance too, so no one item gives a pattern away.
_SPECIALITIES = (
    Product("Flour", 1.25, 0.1, 0.02),
    Product("Cake tin", 7.50, 0.2, 0.005),
    Product("Icing sugar", 1.65, 0.1, 0.01),
    Product("Espresso machine", 349.00, 0.6, 0.0005),
    Product("Coffee grinder", 119.00, 0.5, 0.0005),
    Product("Milk frother", 59.00, 0.4, 0.001),
    Product("Garden sofa", 389.00, 0.5, 0.0002),
    Product("Parasol", 89.00, 0.4, 0.0005),
    Product("Cat food", 6.80, 0.2, 0.005),
    Product("Cat litter", 5.40, 0.2, 0.003),
    Product("Face serum", 24.00, 1.0, 0.003),
    Product("Night cream", 19.00, 0.9, 0.003),
    Product("Tent", 79.00, 0.4, 0.001),
    Product("Sleeping bag", 35.00, 0.3, 0.001),
    Product("Camping stove", 27.00, 0.3, 0.001),
    Product("Budget earphones", 9.99, 0.2, 0.015),
    Product("Repair kit", 4.99, 0.2, 0.015),
)

PRODUCTS = (
    *(
        Product(name, price, 0.1, popularity)
        for (name, price), popularity in zip(
            _GROCERIES.items(), falling(len(_GROCERIES), 15), strict=True
        )
    ),
    *_SPECIALITIES,
)
ATTRIBUTES = {
    "region": ("East", "North", "South", "West"),
    "age": ("18-29", "30-44", "45-59", "60+"),
}
LABEL = "churned"
WEIGHTS = {product.name: product.weight for product in PRODUCTS}
