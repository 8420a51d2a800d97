def inner(n):
    return sum(i*i for i in range(n))
def outer():
    for _ in range(60): inner(100000)
outer()
