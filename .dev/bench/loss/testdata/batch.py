import multiprocessing

import work

with multiprocessing.Pool(4) as pool:
    pool.map(work.work, [2] * 8, 1)
