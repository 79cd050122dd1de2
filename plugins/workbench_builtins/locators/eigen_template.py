from workbench.api import Locator


class EigenTemplate(Locator):
    name = "eigen-template"

    def train(self, examples):
        return {}

    def locate(self, arrays, image):
        return []
