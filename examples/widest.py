class Widest:
    """The head is the child with the most words."""

    def mark(self, trees):
        return (tree.with_heads(self.select_head_child) for tree in trees)

    def select_head_child(self, phrase):
        widths = [len(child.leaves()) for child in phrase.children]
        return widths.index(max(widths))

    def notes(self):
        return []
