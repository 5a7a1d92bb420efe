"""Read and handle the plots of a page in a browser."""


def traces(page, plot):
    return page.evaluate("id => byId(id).data", plot)


def named(page, plot, name):
    return [trace for trace in traces(page, plot) if trace.get("name") == name][-1]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()
