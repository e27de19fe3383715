services:
  spaced: {process: python3 job.py}
  starred: {process: job*.py}
  home: {process: ~/job.py}
  variable: {process: "${APP}.py"}
  sound: {process: sound.py}
