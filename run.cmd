@echo off
rem Sets up whatever is missing, then runs the workbench or its tests.
rem   .\run              the window, on a sample
rem   .\run test [...]   the tests, in parallel; or pytest, with further words
rem   .\run open DIR     any other aam-workbench command
setlocal
rem Python's own installer puts only its launcher, py, on the path. conda and the Store put python there.
if not defined PYTHON (
    set PYTHON=python
    py -3 --version >nul 2>nul
    if not errorlevel 1 set PYTHON=py
)
"%PYTHON%" "%~dp0scripts\launch.py" %*
exit /b %ERRORLEVEL%
