"""The numbers that Urban Terror 4.3.4 keeps in a player's state and commands.

Those that are taken from Quake 3's are the ones that shared kernels rely on.
"""

from verimove.movement.quake3 import codes as _quake3

# pm_type
PM_NORMAL = _quake3.PM_NORMAL
PM_NOCLIP = _quake3.PM_NOCLIP
PM_SPECTATOR = _quake3.PM_SPECTATOR
PM_DEAD = _quake3.PM_DEAD
PM_FREEZE = _quake3.PM_FREEZE
PM_INTERMISSION = _quake3.PM_INTERMISSION

# pm_flags
PMF_DUCKED = 0x1
PMF_MUST_DUCK = 0x2  # from the end of a ledge climb until the ground
PMF_BODY_ON_LADDER = 0x4
PMF_HEAD_ON_LADDER = 0x8
PMF_LEFT_LADDER = 0x10
PMF_BLOCKED = 0x20  # in the air or against something, so that ladders and ledges are looked for
PMF_TIME_KNOCKBACK = _quake3.PMF_TIME_KNOCKBACK
PMF_TIME_WATERJUMP = 0x80
PMF_RESPAWNED = 0x100
PMF_AT_WALL = 0x800
PMF_OTHER_LEG = 0x1000  # which leg led at the last take-off
PMF_JUMP_HELD = 0x2000
PMF_BACKWARDS_RUN = 0x4000
PMF_ON_LADDER = PMF_BODY_ON_LADDER | PMF_HEAD_ON_LADDER
PMF_ALL_TIMES = PMF_TIME_KNOCKBACK | PMF_TIME_WATERJUMP

# eFlags
EF_POWER_SLIDE = 0x1
EF_TELEPORT_BIT = 0x40  # flips at each teleport
EF_FIRING = 0x200
EF_TALK = 0x80000

# buttons
BUTTON_ATTACK = 0x1
BUTTON_TALK = _quake3.BUTTON_TALK
BUTTON_USE_ITEM = 0x4
BUTTON_MODE = 0x8
BUTTON_WALKING = _quake3.BUTTON_WALKING
BUTTON_RELOAD = 0x20
BUTTON_BANDAGE = 0x40
BUTTON_USE = 0x80
BUTTON_SPRINT = 0x100
BUTTONS_ZOOMED = 0x6000  # either bit

# places in stats and persistant
STAT_STAMINA = 0
STAT_RECOIL = 1
STAT_RECOIL_MSEC = 3  # until the recoil starts to fade
STAT_LEDGE_HEIGHT = 4
STAT_BURST = 5  # the shots that are left of a burst
STAT_HEALTH = 6
STAT_BUTTONS = 7  # of the last command
STAT_EVENT_AMOUNT = 8  # for the game to read with an event: a fall's damage, or the recoil before a shot
STAT_FLAGS = 9
STAT_MOVING_MSEC = 10
STAT_KEYS = 14
PERS_STEP_MSEC = 9
PERS_BEFORE_SLOTS = 15  # the word before `powerups`
SLOT_TRIGGER_WAITS = 8  # ours: from this word of `powerups` on, the triggers that must wait

# stats[STAT_FLAGS]
SF_HEALING = 0x1  # bandaging another player
SF_WEAPON_HELD_BACK = 0x4
SF_RELOADING = 0x8
SF_MODE_HELD = 0x10
SF_ATTACK_HELD = 0x20
SF_GRENADE_ARMED = 0x40
SF_LIMPING = 0x80
SF_BLEEDING = 0x100
SF_BANDAGING = 0x200
SF_ON_LEDGE = 0x400
SF_GHOST = 0x800  # flies as a spectator does
SF_KICKED = 0x1000  # has kicked since the last landing
SF_ROOTED = 0x4000  # the keys do nothing
SF_USE_HELD = 0x8000
SF_WOUNDED = SF_LIMPING | SF_BLEEDING

# stats[STAT_KEYS]
KEY_JUMP, KEY_FORWARD, KEY_BACK, KEY_LEFT, KEY_RIGHT, KEY_SPRINT, KEY_WALK, KEY_DUCK = (
    1 << bit for bit in range(8)
)

# the low byte of a word of `ammo`
ITEM_VEST = 17
ITEM_MEDKIT = 19

# the low byte of a word of `powerups`, and a command's weapon
WP_NONE = 0
WP_KNIFE = 1
WP_HE_GRENADE, WP_FLASH_GRENADE, WP_SMOKE_GRENADE, WP_SR8 = range(11, 15)
WP_FRF1 = 23
WP_TOD50 = 27  # the instagib rifle, and the last weapon that a command can ask for

# weaponstate
WEAPON_READY, WEAPON_RAISING, WEAPON_DROPPING, WEAPON_FIRING = range(4)

# events
EV_ARM_GRENADE = 1
EV_RELOAD = 3
EV_BANDAGE = 4
EV_LADDER_STEP = 5
EV_WATER_LEAVE, EV_WATER_UNDER, EV_WATER_CLEAR = range(6, 9)
EV_HEAL = 12
EV_KICK = 14
EV_USE = 15
EV_CHANGE_MODE = 21
EV_GRAB_LEDGE = 23
EV_NOAMMO, EV_CHANGE_WEAPON, EV_FIRE_WEAPON, EV_FOOTSPLASH = range(29, 33)
EV_FOOTSTEP = 39
EV_SWIM = 41
EV_FALL_MEDIUM = 49
EV_FALL_FAR = 50
EV_WALL_JUMP = 86
EV_STOMP = 87
EV_STEP = 93
EV_JUMP, EV_WATER_TOUCH, EV_WATER_DIVE = range(99, 102)

# legsAnim, and torsoAnim too
BOTH_LEDGE = 0
BOTH_CLIMB = 20
BOTH_CLIMB_IDLE = 21

# legsAnim
LEGS_WALK, LEGS_BACKWALK, LEGS_BACK, LEGS_SWIM, LEGS_JUMP, LEGS_LAND, LEGS_JUMP2 = range(22, 29)
LEGS_JUMPB = 30
LEGS_JUMPB2 = 32
LEGS_LIMP, LEGS_BACKLIMP, LEGS_DUCK, LEGS_RISE, LEGS_RUN = range(34, 39)
LEGS_WALKCR, LEGS_BACKCR, LEGS_IDLE, LEGS_IDLECR, LEGS_SPRINT = range(39, 44)

# torsoAnim. Those that depend on the weapon are in weapon_table.py.
TORSO_BANDAGE = 46
TORSO_ATTACK_ZOOMED = 49
TORSO_STAND_ZOOMED = 50
TORSO_DROP = 54
TORSO_RAISE = 55
TORSO_SWIM = 64
TORSO_IDLECR = 68
TORSO_WALK = 70
