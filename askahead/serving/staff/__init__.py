"""The staff page's routes: a shop's answers, products and orders, by row and by file."""
