"""Distribution shift: are new samples like those that a model was trained on?"""
