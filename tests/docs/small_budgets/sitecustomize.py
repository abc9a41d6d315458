"""With this folder on PYTHONPATH, the manual's commands run as written but end within moments.

Python imports this at its start. Each function is replaced as soon as its module has been loaded,
so that all who import it get the replacement.
"""

import sys
from functools import wraps
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
from threading import Thread

GAMES, REPEATS, STEPS, N_ENVS = 4, 2, 512, 16


def few_games(module):
    choose_deals = module.choose_deals

    def choose_few(conditions, games, *more, **named):
        if games is not None or named.get("source") is None:
            games = min(games or GAMES, GAMES)
        if "repeats" in named:
            named["repeats"] = min(named["repeats"], REPEATS)
        return choose_deals(conditions, games, *more, **named)

    module.choose_deals = choose_few


def few_steps(module):
    parse = module.Config.parse

    def parse_small(values):
        config = parse(values)
        steps, n_envs = min(config.steps, STEPS), min(config.n_envs, N_ENVS)
        small = {"steps": steps, "n_envs": n_envs, "save_every": config.save_every and steps}
        evaluation = config.evaluation.model_copy(update={"every": steps})
        return config.model_copy(update=small | {"evaluation": evaluation})

    module.Config.parse = parse_small


def few_sb3_steps(module):
    set_up = module.BaseAlgorithm._setup_learn

    def set_up_small(model, steps, *more, **named):
        return set_up(model, min(steps, STEPS), *more, **named)

    module.BaseAlgorithm._setup_learn = set_up_small


def few_solves(module):
    choose_deals = module._choose_deals
    module._choose_deals = lambda file, games, *more: choose_deals(
        file, games and min(games, GAMES), *more
    )


def one_worker(module):
    map_tasks = module.map_tasks

    @wraps(map_tasks)
    def map_here(*arguments, workers=1, **named):
        return map_tasks(*arguments, workers=workers or 1, **named)

    module.map_tasks = map_here


def one_visit(module):
    from urllib.request import ProxyHandler, build_opener

    def serve_once(app, *_, **__):
        with module.listen(0) as listener:
            server = module.new_server(app)
            serving = Thread(target=server.run, args=[[listener]])
            serving.start()
            try:
                address = module.address_of(listener, app)
                build_opener(ProxyHandler({})).open(address, timeout=60).close()
            finally:
                server.should_exit = True
                serving.join()

    module.serve = serve_once


PATCHES = {
    "kortspil.cli.solve": few_solves,
    "kortspil.evaluation.deals": few_games,
    "kortspil.parallel": one_worker,
    "kortspil.web.server": one_visit,
    "kortspil.train.config": few_steps,
    "stable_baselines3.common.base_class": few_sb3_steps,
}


class PatchingFinder(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name in PATCHES else None
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), PATCHES[name](module))
        return spec


sys.meta_path.insert(0, PatchingFinder())
